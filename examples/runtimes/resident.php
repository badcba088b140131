<?php
// One worker on Amp's event loop. It knows only as much HTTP as this study sends: GET, kept alive.
require_once 'Amp/Internal/functions.php'; // Debian's autoload.php loads this too late
require 'Amp/autoload.php';
require __DIR__ . '/app.php';

use Amp\Loop;

function reply($client, string $path): void
{
    $body = respond($path);
    @fwrite($client, "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: " . strlen($body) . "\r\n\r\n$body");
}

function serve($client): void
{
    stream_set_blocking($client, false);
    $head = '';
    Loop::onReadable($client, function ($watcher) use ($client, &$head) {
        $head .= $bytes = @fread($client, 8192);
        if (!$bytes) {
            Loop::cancel($watcher);
        } elseif (str_ends_with($head, "\r\n\r\n")) {
            [$path, $head] = [explode(' ', $head)[1] ?? '/', ''];
            $path === '/wait' ? Loop::delay(WAIT_MS, fn () => reply($client, $path)) : reply($client, $path);
        }
    });
}

// The kernel spreads connections over the workers. Each can select() on about 1,000.
$options = stream_context_create(['socket' => ['so_reuseport' => true, 'backlog' => 4096]]);
$listener = stream_socket_server("tcp://127.0.0.1:$argv[1]", context: $options) or exit(1);
Loop::onReadable($listener, function () use ($listener) {
    while ($client = @stream_socket_accept($listener, 0)) {
        serve($client);
    }
});
Loop::run();
