# A private PostgreSQL server on loopback, for the store's tests. Sets SHIFTMAP_TEST_POSTGRES.

start_postgres() {
    if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' > /dev/null; then
        apt-get update -qq
        # The package would otherwise make and start a cluster of its own.
        mkdir -p /etc/postgresql-common/createcluster.d
        echo 'create_main_cluster = false' > /etc/postgresql-common/createcluster.d/shiftmap.conf
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends postgresql
    fi
    local bin data port password
    bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
    port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    password=$(python -c 'import secrets; print(secrets.token_hex(12))')

    # PostgreSQL will not run as root, and its own user may not be able to enter "$CI_SCRATCH".
    data=$(mktemp -d /tmp/shiftmap-postgres.XXXXXX)
    echo "$password" > "$data/password"
    chown -R postgres "$data"
    local as_postgres="runuser -u postgres -- env -C $data"
    on_exit "$as_postgres $bin/pg_ctl stop -s -D cluster -m immediate || true; rm -rf $data"

    $as_postgres "$bin/initdb" -D cluster -U shiftmap --pwfile=password --auth=scram-sha-256 \
        --encoding=UTF8 --no-locale --no-sync > /dev/null
    $as_postgres "$bin/pg_ctl" start -s -w -D cluster -l log \
        -o "-c listen_addresses=127.0.0.1 -c port=$port -c unix_socket_directories= -c fsync=off"
    export SHIFTMAP_TEST_POSTGRES="postgresql://shiftmap:$password@127.0.0.1:$port/postgres"
}

start_postgres
