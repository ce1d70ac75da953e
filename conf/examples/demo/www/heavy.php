<?php
// Stands for an export or an image resize: it holds 60 MB for four seconds.
$held = str_repeat('x', 60 << 20);
sleep(4);
header('Content-Type: text/plain');
printf("PHP held %d MB.\n", strlen($held) >> 20);
