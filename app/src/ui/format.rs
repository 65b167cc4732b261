//! Numbers and times as people read them.

use chrono::{Datelike, Timelike};
use model::Time;

pub fn count(number: impl TryInto<u64>) -> String {
    let digits = number.try_into().unwrap_or(0).to_string();
    let mut grouped = String::new();
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// `1 page`, `2 pages`.
pub fn counted(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(0);
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// With one decimal, rounded down. It uses no floats, whose printing is large in WebAssembly.
fn tenths(amount: u64, unit: u64) -> String {
    match u128::from(amount) * 10 / u128::from(unit) {
        tenths if tenths.is_multiple_of(10) => format!("{}", tenths / 10),
        tenths => format!("{}.{}", tenths / 10, tenths % 10),
    }
}

pub fn bytes(size: impl TryInto<u64>) -> String {
    let size = size.try_into().unwrap_or(0);
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    let (unit, name) = units.into_iter().find(|(unit, _)| size >= *unit).unwrap_or((1, "B"));
    format!("{} {name}", tenths(size, unit))
}

pub fn percent(part: u64, whole: u64) -> String {
    if whole == 0 { "no data".to_owned() } else { format!("{}%", tenths(part.saturating_mul(100), whole)) }
}

pub fn duration(millis: impl TryInto<u64>) -> String {
    let millis = millis.try_into().unwrap_or(0);
    let two = |large: u64, large_name, small: u64, small_name| match (millis / large, millis % large / small)
    {
        (large, 0) => format!("{large} {large_name}"),
        (large, small) => format!("{large} {large_name} {small} {small_name}"),
    };
    match millis {
        ..1_000 => format!("{millis} ms"),
        1_000..60_000 => format!("{} s", tenths(millis, 1_000)),
        60_000..3_600_000 => two(60_000, "min", 1_000, "s"),
        3_600_000..86_400_000 => two(3_600_000, "h", 60_000, "min"),
        _ => two(86_400_000, "d", 3_600_000, "h"),
    }
}

pub fn seconds(seconds: u64) -> String {
    if seconds == 0 { "0 s".to_owned() } else { duration(seconds.saturating_mul(1_000)) }
}

pub fn relative(time: Time, now: Time) -> String {
    let span = match (now - time).num_seconds().unsigned_abs() {
        0 => return "now".to_owned(),
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3_600 => format!("{} min", seconds / 60),
        seconds @ ..86_400 => format!("{} h", seconds / 3_600),
        seconds => format!("{} d", seconds / 86_400),
    };
    if time <= now { format!("{span} ago") } else { format!("in {span}") }
}

pub fn exact(time: Time) -> String {
    let (year, month, day) = (time.year(), time.month(), time.day());
    format!("{year}-{month:02}-{day:02} {:02}:{:02}:{:02} UTC", time.hour(), time.minute(), time.second())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_naturally() {
        assert_eq!(counted(1_234_567, "page"), "1,234,567 pages");
        assert_eq!(counted(1, "page"), "1 page");
        assert_eq!([bytes(0), bytes(1_536), bytes(256 << 20)], ["0 B", "1.5 KiB", "256 MiB"]);
        assert_eq!([duration(7), duration(2_350), duration(300_000)], ["7 ms", "2.3 s", "5 min"]);
    }

    #[test]
    fn a_ratio_is_never_rounded_up_to_perfect_or_made_from_nothing() {
        assert_eq!(percent(99_999, 100_000), "99.9%");
        assert_eq!(percent(0, 0), "no data");
    }
}
