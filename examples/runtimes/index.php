<?php
// PHP-FPM and mod_php run this from the top for each request.
require __DIR__ . '/app.php';

if ($_SERVER['REQUEST_URI'] === '/wait') {
    usleep(WAIT_MS * 1000);
}
$body = respond($_SERVER['REQUEST_URI']);
header('Content-Length: ' . strlen($body));
echo $body;
