<?php
// Writes the snapshot that each run starts from: users 0 to 1000, with 25 documents each.
$password = password_hash('example', PASSWORD_BCRYPT, ['cost' => 4]);
(new PDO('sqlite:snapshot.db'))->exec("
    PRAGMA journal_mode = WAL;
    CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT UNIQUE, password TEXT);
    CREATE TABLE documents (id INTEGER PRIMARY KEY, owner INTEGER, title TEXT);
    CREATE INDEX by_owner ON documents (owner);
    WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n LIMIT 1001)
    INSERT INTO users SELECT id, 'user' || id || '@example.test', '$password' FROM n;
    INSERT INTO documents (owner, title) SELECT a.id, 'Note ' || b.id FROM users a, users b WHERE b.id < 25");
copy('snapshot.db', 'app.db');
