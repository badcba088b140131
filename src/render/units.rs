//! Figures for people. One that does not exist is a dash.

pub const MISSING: &str = "-";

pub fn or_missing<T>(figure: Option<T>, show: impl FnOnce(T) -> String) -> String {
    figure.map_or_else(|| MISSING.into(), show)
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
