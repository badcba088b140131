box.cfg { wal_mode = os.getenv('WAL_MODE'), log_level = 3 }
box.schema.space.create('visits'):create_index('page')

-- One write and one read for each request.
function visit()
    local page = math.random(10000)
    box.space.visits:upsert({ page, 1 }, { { '+', 2, 1 } })
    return box.space.visits:get(page)
end

box.schema.user.grant('guest', 'read,write,execute', 'universe')
box.cfg { listen = 'unix/:./tarantool.sock' }
