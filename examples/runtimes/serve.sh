#!/usr/bin/env bash
# serve.sh fpm|apache|resident|swoole PORT
port=$2
. ../common/servers.sh
$as_user php prepare.php

case $1 in
    fpm) start_fpm 150 ;;
    apache) PORT=$port PHP_VERSION=$php_version $as_user apache2 -d "$dir" -f apache.conf -DFOREGROUND & ;;
    resident) for _ in 1 2; do $as_user php resident.php "$port" & done ;;
    swoole) $as_user php swoole.php "$port" & ;;
esac
wait -n # for the first server to end
