<?php
// Writes 100 classes of ten methods each, and a database of 10,000 rows.
mkdir('classes');
for ($n = 0; $n < 100; $n++) {
    $methods = array_map(fn ($m) => "function method$m() { return \$this->id + $m; }", range(0, 9));
    file_put_contents("classes/Service$n.php", "<?php class Service$n { public \$id = $n; " . implode("\n", $methods) . '}');
}
(new PDO('sqlite:app.db'))->exec("
    CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT);
    WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 10000)
    INSERT INTO users SELECT id, 'user ' || id FROM n");
