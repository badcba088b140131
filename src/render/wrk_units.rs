//! Numbers as wrk prints them. A value moves to the next unit at 85% of the step.

/// A number with two decimals, and its unit.
pub struct Scaled(f64, &'static str);

impl Scaled {
    /// A cell of `width` columns whose last two are kept for the unit, so that decimal points line
    /// up. Text that does not fit is given room: wrk cuts it, which turns `ms` into minutes.
    pub fn cell(&self, width: usize) -> String {
        let text = format!("{self}{:pad$}", "", pad = 2 - self.1.len());
        format!("{text:>width$}")
    }
}

impl std::fmt::Display for Scaled {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{:.2}{}", self.0, self.1))
    }
}

fn scale(mut value: f64, step: f64, units: &[&'static str]) -> Scaled {
    let mut index = 0;
    while index + 1 < units.len() && value >= step * 0.85 {
        value /= step;
        index += 1;
    }
    Scaled(value, units[index])
}

pub fn time(micros: f64) -> Scaled {
    // What would print as 1000.00ms does not fit its cell.
    if micros < 999_995.0 {
        scale(micros, 1000.0, &["us", "ms"])
    } else {
        scale(micros / 1e6, 60.0, &["s", "m"])
    }
}

pub fn nanos(value: f64) -> Scaled {
    time(value / 1000.0)
}

pub fn metric(value: f64) -> Scaled {
    scale(value, 1000.0, &["", "k", "M", "G", "T"])
}

pub fn binary(bytes: f64) -> Scaled {
    scale(bytes, 1024.0, &["", "K", "M", "G", "T"])
}

/// Whole seconds are rounded as wrk does. Times that wrk cannot be given are printed as they are.
pub fn banner_time(seconds: f64) -> String {
    if seconds.fract() == 0.0 {
        let Scaled(value, unit) = scale(seconds, 60.0, &["s", "m"]);
        format!("{value:.0}{unit}")
    } else if seconds < 1.0 {
        format!("{}ms", (seconds * 1e6).round() / 1e3)
    } else {
        format!("{seconds}s")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_unit_changes_where_wrks_does() {
        let times = [
            (849.0, "849.00us"),
            (850.0, "0.85ms"),
            (999_994.0, "999.99ms"),
            (999_999.0, "1.00s"),
            (50.99e6, "50.99s"),
            (51e6, "0.85m"),
            (3600e6, "60.00m"),
        ];
        for (micros, text) in times {
            assert_eq!(time(micros).to_string(), text);
        }
        for (value, text) in
            [(849.0, "849.00"), (850.0, "0.85k"), (849_999.0, "850.00k"), (850_000.0, "0.85M")]
        {
            assert_eq!(metric(value).to_string(), text);
        }
        for (bytes, text) in
            [(870.0, "870.00"), (871.0, "0.85K"), (891_289.0, "870.40K"), (891_290.0, "0.85M")]
        {
            assert_eq!(binary(bytes).to_string(), text);
        }
    }

    #[test]
    fn the_banner_rounds_whole_seconds_to_even_minutes() {
        let cases = [
            (50.0, "50s"),
            (51.0, "1m"),
            (89.0, "1m"),
            (90.0, "2m"),
            (150.0, "2m"),
            (210.0, "4m"),
            (7200.0, "120m"),
            (0.5, "500ms"),
            (1.5, "1.5s"),
        ];
        for (seconds, text) in cases {
            assert_eq!(banner_time(seconds), text);
        }
    }

    #[test]
    fn cells_line_up_on_the_decimal_point() {
        assert_eq!(
            [time(1e6).cell(9), time(420.0).cell(9), metric(310.2).cell(9)],
            ["   1.00s ", " 420.00us", " 310.20  "]
        );
    }
}
