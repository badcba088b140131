//! The arguments of a script's `done`.

use mlua::{
    Error, IntoLua, Lua, MetaMethod, Table, UserData, UserDataFields, UserDataMethods, Value,
};

use crate::metrics::{Distribution, EncodedHistogram};
use crate::results::RunResult;

pub fn for_done(lua: &Lua, run: &RunResult) -> mlua::Result<(Table, Statistics, Statistics)> {
    let errors = &run.errors;
    let summary = lua.create_table_from([
        ("duration", (run.elapsed_s * 1e6).round() as u64),
        ("requests", run.requests.completed),
        ("bytes", run.bytes.read),
    ])?;
    let errors = lua.create_table_from([
        ("connect", errors.connect),
        ("read", errors.read),
        ("write", errors.write),
        ("status", run.requests.not_ok()),
        ("timeout", errors.timeout),
    ])?;
    summary.set("errors", errors)?;
    let paced = run.plan.rate.is_some();
    let latency = Statistics::new(&run.histograms.latency_ns, 1000.0, paced)?;
    Ok((summary, latency, Statistics::new(&run.histograms.thread_requests_per_sec, 1.0, paced)?))
}

/// Samples in whole units: microseconds, or requests a second. Without samples, every figure is 0.
pub struct Statistics {
    samples: Distribution,
    /// Recorded units in one of the script's.
    unit: f64,
    /// Each distinct value and its count.
    distinct: Vec<(f64, u64)>,
    /// wrk2's length and index go by sample, wrk's by distinct value.
    like_wrk2: bool,
}

impl Statistics {
    fn new(encoded: &Option<EncodedHistogram>, unit: f64, like_wrk2: bool) -> mlua::Result<Self> {
        let samples = Distribution::decode(encoded).map_err(Error::external)?;
        let rounded: Vec<_> =
            samples.values().map(|(value, count)| ((value as f64 / unit).round(), count)).collect();
        let same_value = rounded.chunk_by(|a, b| a.0 == b.0);
        let distinct =
            same_value.map(|run| (run[0].0, run.iter().map(|(_, count)| count).sum())).collect();
        Ok(Self { samples, unit, distinct, like_wrk2 })
    }

    fn whole(&self, value: Option<u64>) -> f64 {
        (value.unwrap_or(0) as f64 / self.unit).round()
    }

    fn percentile(&self, rank: f64) -> f64 {
        self.whole(self.samples.percentile(rank.clamp(0.0, 100.0)))
    }
}

impl UserData for Statistics {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("min", |_, this| Ok(this.whole(this.samples.min())));
        fields.add_field_method_get("max", |_, this| Ok(this.whole(this.samples.max())));
        fields.add_field_method_get("mean", |_, this| {
            Ok(this.samples.mean().unwrap_or(0.0) / this.unit)
        });
        fields.add_field_method_get("stdev", |_, this| {
            Ok(this.samples.stdev().unwrap_or(0.0) / this.unit)
        });
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("percentile", |_, this, rank: f64| Ok(this.percentile(rank)));
        methods.add_meta_method(MetaMethod::Len, |_, this, ()| {
            Ok(if this.like_wrk2 { this.samples.count() } else { this.distinct.len() as u64 })
        });
        methods.add_meta_method(MetaMethod::Call, |_, this, position: usize| {
            Ok(position
                .checked_sub(1)
                .and_then(|index| this.distinct.get(index))
                .copied()
                .unwrap_or_default())
        });
        methods.add_meta_method(MetaMethod::Index, |lua, this, key: Value| match key.as_usize() {
            Some(position) if this.like_wrk2 => this
                .percentile(100.0 * position as f64 / this.samples.count().max(1) as f64)
                .into_lua(lua),
            // As in wrk, on which some scripts rely, an unknown key gives itself.
            _ => Ok(key),
        });
    }
}
