<?php
// The same application for every runtime. Each waits for /wait in its own way.
const WAIT_MS = 10;

spl_autoload_register(function ($class) {
    if (str_starts_with($class, 'Service')) {
        require __DIR__ . "/classes/$class.php";
    }
});

function respond(string $path): string
{
    // A resident server keeps this, and its classes, from one request to the next.
    static $database;
    switch ($path) {
        case '/classes':
            for ($sum = $n = 0; $n < 100; $n++) {
                $sum += (new ("Service$n"))->method0();
            }
            return "$sum\n";
        case '/database':
            $database ??= new PDO('sqlite:' . __DIR__ . '/app.db');
            $query = $database->prepare('SELECT * FROM users WHERE id = ?');
            $query->execute([mt_rand(1, 10000)]);
            return json_encode($query->fetch(PDO::FETCH_ASSOC)) . "\n";
        default:
            return "Hello, world\n";
    }
}
