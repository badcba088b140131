//! Figures for people. One that does not exist is a dash.

pub const MISSING: &str = "-";

pub fn or_missing<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| MISSING.into(), show)
}

pub fn per_second(count: u64, seconds: f64) -> Option<f64> {
    (seconds > 0.0).then(|| count as f64 / seconds)
}

/// Three significant digits, or all the digits before the point.
pub fn significant(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.clamp(0.0, 9.0) as usize)
}

pub fn millis(value: f64) -> String {
    match value {
        ..0.9995 => format!("{}us", significant(value * 1000.0)),
        ..999.5 => format!("{}ms", significant(value)),
        _ => format!("{}s", significant(value / 1000.0)),
    }
}

/// A share from 0 to 1. Only none reads as 0%, and only all as 100%.
pub fn percent(share: f64) -> String {
    match share {
        0.0 => "0%".into(),
        ..0.0001 => "<0.01%".into(),
        0.9999..1.0 => ">99.99%".into(),
        _ => format!("{:.2}%", share * 100.0),
    }
}

/// As [`significant`], with commas between thousands and no zeros at the end of a whole number.
pub fn grouped(value: f64) -> String {
    let mut text = if value.fract() == 0.0 { format!("{value:.0}") } else { significant(value) };
    let digits = text.find('.').unwrap_or(text.len());
    (1..digits.div_ceil(3)).for_each(|group| text.insert(digits - 3 * group, ','));
    text
}

/// A large count in words: `34.6 million`.
pub fn in_words(value: f64) -> String {
    match [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")]
        .iter()
        .find(|(unit, _)| value >= *unit)
    {
        Some((unit, name)) => format!("{} {name}", significant(value / unit)),
        None => grouped(value.round()),
    }
}

pub fn mebibytes(bytes: u64) -> String {
    format!("{}MiB", significant(bytes as f64 / f64::from(1 << 20)))
}

/// A time rounded up to the second, such as `3m 20s`.
pub fn clock(time: std::time::Duration) -> String {
    let whole = std::time::Duration::from_secs(time.as_secs_f64().ceil() as u64);
    humantime::format_duration(whole).to_string()
}

/// A measured time: `8.00s`, or from a minute on to the nearest second.
pub fn time_span(seconds: f64) -> String {
    match std::time::Duration::try_from_secs_f64(seconds.round()) {
        Ok(whole) if seconds >= 60.0 => clock(whole),
        _ => format!("{}s", significant(seconds)),
    }
}

/// `1 run`, `2 runs`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count as f64), if count == 1 { "" } else { "s" })
}

/// The name of an enum's variant, as the JSON result spells it.
pub fn json_name(variant: impl serde::Serialize) -> String {
    serde_json::to_value(variant).and_then(serde_json::from_value).expect("each variant has a name")
}
