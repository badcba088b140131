<?php
function reply(int $status, $body): never
{
    http_response_code($status);
    header('Content-Type: application/json');
    exit(json_encode($body));
}

function query(string $sql, ...$values): array
{
    $database = new PDO('sqlite:' . __DIR__ . '/app.db', options: [PDO::ATTR_PERSISTENT => true]);
    $database->exec('PRAGMA synchronous = NORMAL');
    $query = $database->prepare($sql);
    $query->execute($values);
    return $query->fetchAll(PDO::FETCH_ASSOC);
}

function token(int $user): string
{
    return "$user." . hash_hmac('sha256', "$user", getenv('TOKEN_KEY'));
}

$route = "$_SERVER[REQUEST_METHOD] $_SERVER[DOCUMENT_URI]";
$input = json_decode(file_get_contents('php://input'), true);

if ($route === 'POST /reset') {
    $restored = (new SQLite3(__DIR__ . '/snapshot.db'))->backup(new SQLite3(__DIR__ . '/app.db'));
    reply($restored ? 200 : 500, query('SELECT count(*) AS documents FROM documents')[0]);
}
if ($route === 'POST /sessions') {
    $user = query('SELECT * FROM users WHERE email = ?', $input['email'] ?? '')[0] ?? null;
    if (!$user || !password_verify($input['password'] ?? '', $user['password'])) {
        reply(401, ['error' => 'wrong email or password']);
    }
    $latest = query('SELECT max(id) AS id FROM documents WHERE owner = ?', $user['id'])[0]['id'];
    reply(200, ['token' => token($user['id']), 'latest' => $latest]);
}

$token = substr($_SERVER['HTTP_AUTHORIZATION'] ?? '', strlen('Bearer '));
$user = (int) strtok($token, '.');
if (!hash_equals(token($user), $token)) {
    reply(401, ['error' => 'sign in first']);
}
if ($route === 'POST /documents') {
    reply(201, query('INSERT INTO documents (owner, title) VALUES (?, ?) RETURNING *', $user, $input['title'] ?? '')[0]);
}
if ($route === 'GET /documents') {
    reply(200, query('SELECT * FROM documents WHERE owner = ? ORDER BY id DESC LIMIT 25', $user));
}
if (preg_match('#^GET /documents/(\d+)$#', $route, $match)) {
    $found = query('SELECT * FROM documents WHERE id = ? AND owner = ?', $match[1], $user);
}
empty($found) ? reply(404, ['error' => 'not found']) : reply(200, $found[0]);
