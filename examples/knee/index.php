<?php
// Debian has no PHP client for Tarantool, so this sends its one binary request itself.
function call_visit(): bool
{
    $database = @pfsockopen('unix://' . __DIR__ . '/tarantool.sock');
    if (!$database) {
        return false;
    }
    if (ftell($database) === 0) {
        stream_get_contents($database, 128); // the greeting
    }
    // MessagePack: the length, {type: CALL}, {function: "visit", arguments: []}.
    fwrite($database, "\x0d" . "\x81\x00\x0a" . "\x82\x22\xa5visit\x21\x90");
    $length = unpack('N', stream_get_contents($database, 5), 1)[1];
    // The reply begins with its status, which is 0 for success.
    return str_starts_with(stream_get_contents($database, $length), "\x83\x00\xce\0\0\0\0");
}

if (getenv('WAL_MODE') && !call_visit()) {
    http_response_code(503);
}
echo "Hello, world\n";
