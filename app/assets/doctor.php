<?php
// What `phpgate doctor` runs in its trial gate. The doctor gives each cue by making a file of that name.

const SHARED = __DIR__ . DIRECTORY_SEPARATOR . 'shared.php';

function await_cue(string $name): void
{
    $deadline = time() + 60;
    while (!file_exists(__DIR__ . "/$name") && time() < $deadline) {
        usleep(10000);
    }
}

function take_resources(int $mebibytes, int $handles): array
{
    ini_set('memory_limit', '-1');
    // OPcache would otherwise pass over a file that has just been written.
    ini_set('opcache.file_update_protection', '0');
    require SHARED;
    $taken = [str_repeat('m', $mebibytes << 20)];
    while ($handles-- > 0) {
        $taken[] = fopen(__FILE__, 'r');
    }
    // Enough CPU time to show on a clock that ticks every 16 ms.
    $taken[] = md5($taken[0]) . sha1($taken[0]);
    return $taken;
}

switch ($_SERVER['QUERY_STRING']) {
    case 'version':
        echo 'PHP ', PHP_VERSION, ' with ', php_ini_loaded_file() ?: 'no php.ini';
        break;
    case 'opcache':
        $isOn = function_exists('opcache_is_script_cached') && ini_get('opcache.enable');
        if (!$isOn || ini_get('opcache.restrict_api')) {
            echo $isOn ? 'restricted' : 'off';
        } else {
            echo opcache_is_script_cached(realpath(SHARED)) ? 'shared' : 'separate';
        }
        break;
    default:
        await_cue('take');
        $taken = take_resources((int) $_GET['mebibytes'], (int) $_GET['handles']);
        await_cue('release');
}
