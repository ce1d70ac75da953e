<?php
// Usage: php storm.php HOST:PORT
// Thirty clients ask the demo site for 60 MB each, 1.8 GB in all, while two browse its light page.
// It fails unless every light page was served, and every heavy one was either served or refused with 503.

const STORM_S = 30;
const PAUSE_S = 0.2;
const REPLY_DEADLINE_S = 30;
const CLIENTS = ['/heavy.php' => 30, '/light.php' => 2];

/** The reply's status code, or "none". */
function status_of(string $url): string
{
    $options = ['http' => ['ignore_errors' => true, 'timeout' => REPLY_DEADLINE_S]];
    $headers = @get_headers($url, context: stream_context_create($options));
    return $headers ? explode(' ', $headers[0])[1] : 'none';
}

/** Starts a process that writes one line to $results for each of its requests. */
function start_client(string $address, string $path, $results): void
{
    if (pcntl_fork() !== 0) {
        return;
    }
    for ($end = time() + STORM_S; time() < $end; usleep((int) (PAUSE_S * 1e6))) {
        fwrite($results, "$path " . status_of("http://$address$path") . "\n");
    }
    exit;
}

if ($argc !== 2) {
    fwrite(STDERR, "Usage: php storm.php HOST:PORT\n");
    exit(2);
}

[$reader, $writer] = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0);
foreach (CLIENTS as $path => $count) {
    for ($i = 0; $i < $count; $i++) {
        start_client($argv[1], $path, $writer);
    }
}
fclose($writer);
echo 'Storming for ', STORM_S, " s...\n";

$counts = array_count_values(explode("\n", trim(stream_get_contents($reader))));
ksort($counts);
foreach ($counts as $outcome => $count) {
    printf("%-16s %5d\n", $outcome, $count);
}
$unexpected = array_diff(array_keys($counts), ['/light.php 200', '/heavy.php 200', '/heavy.php 503']);
exit($unexpected ? 1 : 0);
