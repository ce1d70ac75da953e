<?php
// The request as PHP sees it.
$body = file_get_contents('php://input');
header('Content-Type: application/json');
echo json_encode([
    'server' => $_SERVER,
    'get' => (object) $_GET,
    'post' => (object) $_POST,
    'cookies' => (object) $_COOKIE,
    'files' => (object) array_map(fn ($file) => $file + ['md5' => md5_file($file['tmp_name'])], $_FILES),
    'body_bytes' => strlen($body),
    'body_md5' => md5($body),
    'pid' => getmypid(),
], JSON_INVALID_UTF8_SUBSTITUTE);
