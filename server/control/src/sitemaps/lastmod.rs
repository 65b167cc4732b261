//! Reads `lastmod`, and tells one that follows a page from one that follows the clock.
//!
//! Many generators write the time of the request, or of their last run. Believed, that would purge every
//! page at every walk.

use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use model::Time;
use xxhash_rust::xxh3::xxh3_64;

/// In place of a `lastmod`, which is otherwise seconds since 1970.
pub(super) const ABSENT: u64 = 0;
pub(super) const FOLLOWS_THE_CLOCK: u64 = 1;

/// Between two readings of a file, so that a clock in it has moved.
pub(super) const CLOCK_TICK: Duration = Duration::from_millis(1_100);
const DAY: u64 = 24 * 3_600;
/// Covers a time with no zone, and a generator that runs daily.
const NEAR: u64 = DAY;
/// A bare date stands for its midnight, which may be a day further off.
const NEAR_FOR_A_DATE: u64 = 2 * DAY;
/// The times that one run of a generator writes lie so close together.
const ONE_RUN: u64 = 60;
/// So few may well have been edited together.
const FEW: usize = 3;
const NEARLY_ALL_PERCENT: usize = 90;

/// The same moment gives the same number in any spelling. What is no date is compared as text.
pub(super) fn moment(lastmod: &str) -> u64 {
    if lastmod.is_empty() {
        return ABSENT;
    }
    let date = || lastmod.parse::<NaiveDate>().ok().map(|date| date.and_time(NaiveTime::MIN));
    let zoned = || {
        let time = lastmod
            .parse()
            .or_else(|_| DateTime::parse_from_str(lastmod, "%Y-%m-%dT%H:%M%#z"))
            .or_else(|_| DateTime::parse_from_rfc2822(lastmod));
        time.ok().map(|time| time.naive_utc())
    };
    let bare = || lastmod.replace(' ', "T").parse::<NaiveDateTime>().ok();
    date()
        .or_else(zoned)
        .or_else(bare)
        .map_or_else(|| xxh3_64(lastmod.as_bytes()), |time| time.and_utc().timestamp().cast_unsigned())
}

fn is_date(lastmod: u64) -> bool {
    lastmod.is_multiple_of(DAY)
}

fn is_near(lastmod: u64, time: Time) -> bool {
    lastmod.abs_diff(time.timestamp().cast_unsigned())
        <= if is_date(lastmod) { NEAR_FOR_A_DATE } else { NEAR }
}

/// Whether a file with these values is worth a second reading: one is about now, or all are the same.
pub(super) fn may_follow_the_clock(lastmods: impl Iterator<Item = u64>, now: Time) -> bool {
    // A bare date does not move within a second.
    let times: Vec<_> = lastmods.filter(|&lastmod| !is_date(lastmod)).collect();
    times.iter().any(|&time| is_near(time, now))
        || (times.len() > FEW && times.iter().all(|time| time.abs_diff(times[0]) <= ONE_RUN))
}

/// A URL's `lastmod` in two walks.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub url: u64,
    pub before: u64,
    pub after: u64,
}

/// Finds a clock that is too slow for a second reading to show, such as today's date: nearly all of one file's
/// `dated` URLs went together from about the time of the last walk to about now. Removes those moves.
pub(super) fn remove_restamped(moves: &mut Vec<Move>, dated: usize, last_walk: Time, now: Time) {
    moves.sort_unstable_by_key(|each| (each.after, each.before));
    let Some(&usual) = moves.get(moves.len() / 2) else { return };
    let is_usual = |each: &Move| {
        each.before.abs_diff(usual.before) <= ONE_RUN && each.after.abs_diff(usual.after) <= ONE_RUN
    };
    let together = moves.iter().filter(|each| is_usual(each)).count();
    if together > FEW
        && together * 100 >= dated * NEARLY_ALL_PERCENT
        && is_near(usual.before, last_walk)
        && is_near(usual.after, now)
    {
        moves.retain(|each| !is_usual(each));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_in_another_spelling_has_not_moved() {
        for spelling in [
            "2027-01-04T00:00:00Z",
            "2027-01-04T02:00+02:00",
            "2027-01-04T00:00:00.250+0000",
            "2027-01-04 00:00:00",
            "Mon, 04 Jan 2027 00:00:00 GMT",
            "2027-1-4",
        ] {
            assert_eq!(moment(spelling), moment("2027-01-04"), "{spelling}");
        }
        assert_ne!(moment("yesterday"), moment("today"));
    }

    #[test]
    fn only_a_move_of_nearly_all_from_one_walk_to_the_next_is_a_clock() {
        let [last_walk, now] =
            ["2027-03-01T09:00:00Z", "2027-03-08T09:00:00Z"].map(|time| time.parse().unwrap());
        let believed = |count, before, dated| {
            let edit = Move { url: 99, before: moment("2026-01-01"), after: moment("2027-03-05") };
            let together =
                (0..count).map(|url| Move { url, before: moment(before), after: moment("2027-03-08") });
            let mut moves = together.chain([edit]).collect();
            remove_restamped(&mut moves, dated, last_walk, now);
            moves.len()
        };
        assert_eq!(believed(20, "2027-03-01", 21), 1);
        assert_eq!(believed(20, "2026-06-01", 21), 21, "an edit of every page");
        assert_eq!(believed(20, "2027-03-01", 100), 21, "pages that are edited often");
    }

    #[test]
    fn a_time_must_be_nearer_to_the_last_walk_than_a_date() {
        let walk = "2027-01-04T17:30:00Z".parse().unwrap();
        for (before, believed) in
            [("2027-01-03T09:00:00Z", 5), ("2027-01-04T09:00:00Z", 0), ("2027-01-03", 0)]
        {
            let (before, after) = (moment(before), moment("2027-01-04T17:00:00Z"));
            let mut moves = (0..5).map(|url| Move { url, before, after }).collect();
            remove_restamped(&mut moves, 5, walk, walk);
            assert_eq!(moves.len(), believed);
        }
    }
}
