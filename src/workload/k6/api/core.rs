//! The functions behind the globals, `k6`, `k6/metrics` and `k6/execution`.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use rquickjs::function::Opt;
use rquickjs::{Coerced, Ctx, FromJs, Function, Object, Result, Value};
use serde_json::json;

use super::convert::{Text, pairs, throw};
use crate::metrics::Quantity;
use crate::net::Moment;
use crate::plan::unix_seconds;
use crate::workload::k6::call::millis;
use crate::workload::k6::failure::Reason;
use crate::workload::k6::options::{Pace, Tags};
use crate::workload::k6::quickjs::interrupt;
use crate::workload::k6::samples::BuiltIn;
use crate::workload::k6::stage::Job;
use crate::workload::k6::vu::Vu;

pub fn outside_top_level(ctx: &Ctx, vu: &Vu, what: &str) -> Result<()> {
    match vu.is_loading.get() {
        true => Err(throw(
            ctx,
            format!("{what} cannot be used in top-level code: move it into a function"),
        )),
        false => Ok(()),
    }
}

pub fn at_top_level(ctx: &Ctx, vu: &Vu, what: &str) -> Result<()> {
    match vu.is_loading.get() {
        true => Ok(()),
        false => Err(throw(ctx, format!("{what} works only in top-level code: move it there"))),
    }
}

/// Tags matter only to thresholds, so most scripts never have theirs read.
pub fn tags_if_needed(vu: &Vu, tags: &Value) -> Result<Tags> {
    match vu.stage().options.selections.iter().any(|selection| !selection.tags.is_empty()) {
        true => pairs(tags),
        false => Ok(Tags::new()),
    }
}

pub fn install_globals<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    define!(host, vu, "log", move |level: String, Text(text)| {
        vu.stage().script.console(&level, &text);
    });
    define!(host, vu, "random", move || vu.random.borrow_mut().f64());
    super::crypto::install_random(host)
}

pub fn install_k6<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    define!(host, vu, "sleep", move |ctx: Ctx<'js>, Opt::<Coerced<f64>>(seconds)| {
        let length = Duration::try_from_secs_f64(seconds.map_or(0.0, |it| it.0.clamp(0.0, 1e9)))
            .unwrap_or_default();
        vu.sleep(length).map_err(|_| interrupt(&ctx))
    });
    define!(host, vu, "randomSeed", move |Coerced::<i64>(seed)| vu
        .random
        .borrow_mut()
        .seed(seed as u64));
    define!(host, vu, "check", move |ctx: Ctx<'js>,
                                     value: Value<'js>,
                                     conditions: Opt<Value<'js>>,
                                     tags: Opt<Value<'js>>| {
        let conditions = conditions.0.and_then(Value::into_object);
        let conditions = conditions
            .ok_or_else(|| throw(&ctx, "check needs a value and an object of conditions"))?;
        let tags = tags.0.map(|tags| tags_if_needed(&vu, &tags)).transpose()?;
        check(&vu, &value, &conditions, &tags.unwrap_or_default())
    });
    define!(host, vu, "inGroup", move |ctx: Ctx<'js>, Text(name), body: Function<'js>| {
        outside_top_level(&ctx, &vu, "group")?;
        if name.contains("::") {
            return Err(throw(&ctx, "the name of a group may not contain ::"));
        }
        let (outer, began) = (vu.scope.borrow().group.clone(), Moment::now());
        vu.scope.borrow_mut().group = [&outer, "::", &name].concat().into();
        let (outcome, now) = (body.call::<_, Value>(()), Moment::now());
        if vu.check(now).is_ok() {
            vu.add(BuiltIn::GroupDuration, millis(began, now));
        }
        vu.scope.borrow_mut().group = outer;
        outcome
    });
    Ok(())
}

fn check<'js>(vu: &Vu, value: &Value<'js>, conditions: &Object<'js>, tags: &Tags) -> Result<bool> {
    let (ctx, mut all) = (value.ctx(), true);
    outside_top_level(ctx, vu, "check")?;
    for condition in conditions.props::<String, Value>() {
        let (name, condition) = condition?;
        let outcome = condition
            .as_function()
            .map_or(Ok(condition.clone()), |it| it.call::<_, Value>((value.clone(),)));
        let passed = match &outcome {
            Ok(it) if it.is_promise() => return Err(throw(ctx, "check takes no async function")),
            Ok(it) => Coerced::<bool>::from_js(ctx, it.clone())?.0,
            Err(_) if vu.check(Moment::now()).is_err() => return outcome.map(|_| false),
            Err(_) => false,
        };
        let scope = vu.scope.borrow();
        let has_tag = |tag: &str, value: &str| match tag {
            "check" => name == value,
            _ => scope.has(tags, tag, value),
        };
        let mut samples = vu.worker.samples();
        samples.add(BuiltIn::Checks as usize, passed.into(), &has_tag);
        samples.count_check(&vu.stage().script, &scope.group, &name, passed);
        vu.has_failed.update(|has_failed| has_failed || !passed);
        all &= outcome.map(|_| passed)?;
    }
    Ok(all)
}

pub fn install_metrics<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    define!(host, vu, "declare", move |ctx: Ctx<'js>,
                                       name: String,
                                       kind: String,
                                       is_time: bool| {
        at_top_level(&ctx, &vu, "making a metric")?;
        let kind =
            serde_json::from_value(kind.into()).map_err(|_| throw(&ctx, "no such metric"))?;
        let contains = if is_time { Quantity::Time } else { Quantity::Default };
        vu.worker.samples().declare(&name, kind, contains).map_err(|why| throw(&ctx, why))
    });
    define!(host, vu, "add", move |ctx: Ctx<'js>, place: usize, value: f64, tags: Value<'js>| {
        outside_top_level(&ctx, &vu, "a metric's add")?;
        let (tags, scope) = (tags_if_needed(&vu, &tags)?, vu.scope.borrow());
        vu.worker.samples().add(place, value, &|name, value| scope.has(&tags, name, value));
        Result::Ok(())
    });
    define!(host, vu, "reject", move |ctx: Ctx<'js>, name: String| {
        let (stage, why) = (vu.stage(), format!("the metric {name} got a value that is no number"));
        if stage.options.throw {
            return Err(throw(&ctx, why));
        }
        stage.script.warn(why);
        Ok(())
    });
    Ok(())
}

pub fn install_execution<'js>(host: &Object<'js>, vu: &Rc<Vu>) -> Result<()> {
    define!(host, vu, "abort", move |ctx: Ctx<'js>, Text(why)| -> Result<()> {
        vu.stage().fail(Reason::Aborted, vu.stage().script.masked(&why));
        vu.has_aborted.set(true);
        Err(interrupt(&ctx))
    });
    define!(host, vu, "markFailed", move |Text(why)| {
        let script = &vu.stage().script;
        script.marked_failed.get_or_init(|| script.masked(&why));
    });
    define!(host, vu, "testOptions", move || json!(vu.stage().options.merged).to_string());
    define!(host, vu, "tags", move || {
        let scope = vu.scope.borrow();
        let mut tags = serde_json::Map::from_iter([("group".into(), json!(*scope.group))]);
        tags.extend(scope.tags.iter().map(|(name, value)| (name.clone(), json!(value))));
        json!(tags).to_string()
    });
    define!(host, vu, "setTag", move |Text(name), value: Option<Text>| {
        let mut scope = vu.scope.borrow_mut();
        let tags = Rc::make_mut(&mut scope.tags);
        tags.retain(|(theirs, _)| *theirs != name);
        tags.extend(value.map(|Text(value)| (name, value)));
    });
    define!(host, vu, "figure", move |ctx: Ctx<'js>, name: String| {
        let figure = figure(&vu, &name);
        let figure =
            figure.ok_or_else(|| throw(&ctx, format!("{name} is known only in an iteration")))?;
        ctx.json_parse(figure.to_string())
    });
    Ok(())
}

/// A property of `k6/execution`, by its name.
fn figure(vu: &Vu, name: &str) -> Option<serde_json::Value> {
    let (stage, position) = (vu.stage(), vu.position.get());
    let elapsed = || Moment::now().since(stage.began());
    let scenario =
        stage.options.scenarios.get(position.scenario).filter(|_| stage.job == Job::Scenarios);
    let (start, shard) = (scenario.map_or(Duration::ZERO, |it| it.start), stage.plan.part());
    Some(match name {
        "vu.idInInstance" | "vu.idInTest" => json!(vu.number),
        "vu.iterationInInstance" => json!(position.in_user),
        "vu.iterationInScenario" => json!(position.in_user_and_scenario),
        _ if vu.is_loading.get() => return None,
        "instance.iterationsCompleted" => json!(stage.counts.completed.load(Relaxed)),
        "instance.iterationsInterrupted" => json!(stage.counts.interrupted.load(Relaxed)),
        "instance.vusActive" => json!(stage.counts.active.load(Relaxed)),
        "instance.vusInitialized" => json!(stage.counts.made.load(Relaxed)),
        "instance.currentTestRunDuration" => json!(elapsed().as_secs_f64() * 1e3),
        _ if vu.number == 0 => return None,
        "scenario.name" => json!(scenario.map_or("default", |it| &it.name)),
        "scenario.executor" => json!(scenario.map_or("constant-vus", |it| &it.executor)),
        "scenario.startTime" => {
            json!((unix_seconds(SystemTime::now() - elapsed() + start) * 1e3) as u64)
        }
        "scenario.iterationInInstance" => json!(position.in_scenario),
        "scenario.iterationInTest" => json!(position.in_scenario * shard.count() + shard.index()),
        _ => {
            let length = scenario.map(|it| it.length).or(stage.plan.time_limit());
            let share = match scenario.map(|it| (&it.pace, it.users as u64)) {
                Some((Pace::Shared(all), _)) => position.in_scenario as f64 / *all as f64,
                Some((Pace::PerUser(each), users)) => {
                    position.in_scenario as f64 / *each as f64 / users as f64
                }
                _ => length.map_or(0.0, |it| elapsed().saturating_sub(start).div_duration_f64(it)),
            };
            json!(share.min(1.0))
        }
    })
}
