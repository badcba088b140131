//! The address and thread objects of wrk's Lua interface.

use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mlua::{
    Error, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, UserDataRef, Value, WeakLua,
};

use crate::net::Addresses;
use crate::plan::{Endpoint, Plan};

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
const DEEPEST_TABLE: usize = 100;

#[derive(Debug, Clone, Copy)]
pub struct Address(SocketAddr);

impl UserData for Address {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::ToString, |_, Self(address), ()| {
            Ok(format!("{}:{}", address.ip(), address.port()))
        });
    }
}

impl Address {
    fn is_reachable(&self) -> bool {
        TcpStream::connect_timeout(&self.0, PROBE_TIMEOUT).is_ok()
    }
}

/// What the run dials, without the addresses that take no connection. If none does, all stay, so
/// that the run reports why it cannot connect. The name has been resolved once already.
pub fn target_addresses(plan: &Plan) -> Vec<Address> {
    let all: Vec<_> =
        Addresses::resolve(plan).iter().flat_map(Addresses::internet).map(Address).collect();
    let reachable: Vec<_> =
        all.iter().copied().filter(|address| all.len() > 1 && address.is_reachable()).collect();
    if reachable.is_empty() { all } else { reachable }
}

pub fn lookup(_: &Lua, (host, service): (String, String)) -> mlua::Result<Vec<Address>> {
    let port = match service.as_str() {
        "http" => 80,
        "https" => 443,
        number => number
            .parse()
            .map_err(|_| Error::runtime("wrk.lookup takes a port number, http or https"))?,
    };
    let found = Addresses::lookup(&Endpoint { host, port }).map_err(Error::runtime)?;
    Ok(found.into_iter().map(Address).collect())
}

pub fn connect(_: &Lua, address: UserDataRef<Address>) -> mlua::Result<bool> {
    Ok(address.is_reachable())
}

/// What a script has asked of one worker.
#[derive(Debug, Default)]
pub struct ThreadControl {
    pub stopped: AtomicBool,
    address: Mutex<Option<SocketAddr>>,
}

impl ThreadControl {
    /// The address that the script assigned, if it did.
    pub fn address(&self) -> Option<SocketAddr> {
        *self.address.lock().expect("nothing panics with the lock held")
    }
}

#[derive(Clone)]
pub struct Thread {
    /// The handle is weak, because that state holds this object too.
    lua: WeakLua,
    control: Arc<ThreadControl>,
    default_address: Option<Address>,
}

impl Thread {
    pub fn new(lua: &Lua, control: Arc<ThreadControl>, default_address: Option<Address>) -> Self {
        Self { lua: lua.weak(), control, default_address }
    }
}

impl UserData for Thread {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("addr", |_, this| {
            Ok(this.control.address().map(Address).or(this.default_address))
        });
        fields.add_field_function_set("addr", |_, this, address: UserDataRef<Address>| {
            *this
                .borrow::<Self>()?
                .control
                .address
                .lock()
                .expect("nothing panics with the lock held") = Some(address.0);
            Ok(())
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("get", |lua, this, name: String| {
            copy(this.lua.upgrade().globals().get(name)?, lua, 0)
        });
        methods.add_method("set", |_, this, (name, value): (String, Value)| {
            let lua = this.lua.upgrade();
            lua.globals().set(name, copy(value, &lua, 0)?)
        });
        methods.add_method("stop", |_, this, ()| {
            this.control.stopped.store(true, Relaxed);
            Ok(())
        });
        // As in wrk, on which some scripts rely, an unknown key gives itself.
        methods.add_meta_method(MetaMethod::Index, |_, _, key: Value| Ok(key));
    }
}

/// The same value in another state.
fn copy(value: Value, into: &Lua, depth: usize) -> mlua::Result<Value> {
    Ok(match value {
        Value::Nil | Value::Boolean(_) | Value::Integer(_) | Value::Number(_) => value,
        Value::String(text) => Value::String(into.create_string(text.as_bytes())?),
        Value::Table(_) if depth == DEEPEST_TABLE => {
            return Err(Error::runtime(
                "a table that holds itself, or nests over 100 deep, cannot pass between threads",
            ));
        }
        Value::Table(table) => {
            let copied = into.create_table()?;
            table.for_each(|key, value| {
                copied.raw_set(copy(key, into, depth + 1)?, copy(value, into, depth + 1)?)
            })?;
            Value::Table(copied)
        }
        other => {
            let kind = other.type_name();
            return Err(Error::runtime(format!(
                "a {kind} cannot pass between threads: pass strings, numbers, booleans or tables"
            )));
        }
    })
}
