# Shared by the studies' serve.sh, which set $port and source this.
# It copies the study to a temporary folder, works there, and removes it at the end.
set -eu
PATH=$PATH:/usr/sbin
dir=$(mktemp -d)
# Apache signals its whole process group as it ends, which must not cut the clean-up short.
trap 'trap "" INT TERM; kill $(jobs -p) 2> /dev/null || true; wait; rm -rf "$dir"' EXIT
trap 'trap "" INT TERM; exit' INT TERM
cp -R ../common/. . "$dir"
cd "$dir"
export PHP_INI_SCAN_DIR=":$dir" TMPDIR=$dir
php_version=$(php -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')

# No server runs as root.
as_user=
if [ "$(id -u)" = 0 ]; then
    chown -R nobody "$dir"
    as_user='setpriv --reuid nobody --regid nogroup --clear-groups'
fi

# Serves index.php with nginx and this many PHP-FPM workers.
start_fpm() {
    WORKERS=$1 $as_user "php-fpm$php_version" --nodaemonize --force-stderr -p "$dir" -y fpm.conf &
    sed -i "s|@PORT@|$port|; s|@DIR@|$dir|" nginx.conf
    $as_user nginx -e stderr -p "$dir" -c nginx.conf &
}
