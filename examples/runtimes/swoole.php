<?php
// Not run for the README's result: Debian has no Swoole.
require __DIR__ . '/app.php';

$server = new Swoole\Http\Server('127.0.0.1', (int) $argv[1]);
$server->set(['worker_num' => 2]);
$server->on('request', function ($request, $response) {
    $path = $request->server['request_uri'];
    if ($path === '/wait') {
        Swoole\Coroutine::sleep(WAIT_MS / 1000);
    }
    $response->end(respond($path));
});
$server->start();
