<?php
// Stands for an ordinary page.
header('Content-Type: text/plain');
echo "Hello from PHP.\n";
