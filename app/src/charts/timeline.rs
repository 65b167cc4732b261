use chrono::{Datelike, TimeDelta, Timelike};
use model::{BustKind, Chart, DrawnTimeline, Happening, Spot, Time, Timeline};
use plotters::style::text_anchor::HPos;

use super::{BAD, Canvas, GOOD, INFO, TEXT, UNKNOWN, WARN};
use crate::{paths, ui::format};

const MARGIN: i32 = 4;
/// A band is its label and then its bar.
const BAND: i32 = 44;
const LABEL: i32 = 22;
const BAR: i32 = 16;
const AXIS: i32 = 26;
/// A short outage in a long range must still be seen.
const THINNEST: i32 = 3;

pub fn timeline(mut timeline: Timeline) -> DrawnTimeline {
    let (wide, narrow) = (draw(&timeline, 1_120), draw(&timeline, 340));
    timeline.marks.clear();
    DrawnTimeline { wide, narrow, timeline }
}

fn draw(timeline: &Timeline, width: i32) -> Chart {
    let (from, to) = (timeline.from, timeline.to);
    let height = BAND * (timeline.bands.len() as i32 + 2) + AXIS;
    let x = |time: Time| {
        let part = (time.clamp(from, to) - from).num_milliseconds() * i64::from(width - 2 * MARGIN);
        MARGIN + (part / (to - from).num_milliseconds().max(1)) as i32
    };
    let bar = |top: i32, start: Time, end: Time| {
        let right = x(end).max(MARGIN + THINNEST);
        let left = x(start).min(right - THINNEST);
        [left, top + LABEL, right - left, BAR]
    };

    Canvas::draw((width, height), |canvas| {
        for (tick, label) in ticks(from, to, width / 110) {
            canvas.line((x(tick), LABEL), (x(tick), height - AXIS));
            if (30..width - 30).contains(&x(tick)) {
                canvas.text(&label, (x(tick), height - AXIS / 2), HPos::Center);
            }
        }
        let (busts_top, changes_top) = (0, BAND);
        canvas.text("busts", (MARGIN, busts_top + LABEL / 2), HPos::Left);
        canvas.text("starts and config changes", (MARGIN, changes_top + LABEL / 2), HPos::Left);
        let mut marks: Vec<_> = timeline.marks.iter().collect();
        // The rarer kinds are drawn last, over the others.
        marks.sort_by_key(|mark| !matches!(mark.what, Happening::Bust { kind: BustKind::Bust, .. }));
        for mark in marks {
            let (top, colour, label, href) = match &mark.what {
                Happening::Bust { kind, id } => (
                    busts_top,
                    if *kind == BustKind::Flush { WARN } else { INFO },
                    format!("{kind} {id}"),
                    paths::receipt(id),
                ),
                Happening::Start { replica } => {
                    (changes_top, TEXT, format!("{replica} started"), "/replicas".to_owned())
                }
                Happening::Config { site, changes } => (
                    changes_top,
                    WARN,
                    format!("{site}: {:.200}", changes.join("; ")),
                    format!("/routes?site={site}"),
                ),
            };
            let area = bar(top, mark.at, mark.at);
            canvas.fill(area, colour);
            canvas.spots.push(Spot { area, label: format!("{label}\n{}", format::exact(mark.at)), href });
        }

        for (index, band) in (2..).zip(&timeline.bands) {
            let top = index * BAND;
            canvas.text(
                &format!("{} · {}", band.subject, band.replica),
                (MARGIN, top + LABEL / 2),
                HPos::Left,
            );
            canvas.fill(bar(top, from, to), UNKNOWN);
            band.watched.iter().for_each(|&(start, end)| canvas.fill(bar(top, start, end), GOOD));
            for outage in &band.outages {
                let end = outage.ended_at.unwrap_or(to);
                let (area, length) = (
                    bar(top, outage.started_at, end),
                    format::duration((end - outage.started_at).num_milliseconds()),
                );
                canvas.fill(area, BAD);
                let label =
                    format!("{:.200}\n{}, for {length}", outage.cause, format::exact(outage.started_at));
                canvas.spots.push(Spot { area, label, href: paths::incident(outage.incident) });
            }
        }
    })
}

/// At most `most` round times in the range, with their labels.
fn ticks(from: Time, to: Time, most: i32) -> impl Iterator<Item = (Time, String)> {
    const MINUTES: [i64; 13] = [1, 2, 5, 10, 30, 60, 120, 360, 720, 1_440, 2_880, 10_080, 43_200];
    let fits = |minutes: &i64| (to - from).num_minutes() / minutes <= i64::from(most);
    let step = TimeDelta::minutes(MINUTES.into_iter().find(fits).unwrap_or(86_400));
    let first = Time::from_timestamp((from.timestamp() / step.num_seconds() + 1) * step.num_seconds(), 0);
    std::iter::successors(first, move |tick| Some(*tick + step)).take_while(move |tick| *tick <= to).map(
        move |tick| {
            let label = if step >= TimeDelta::days(1) {
                format!("{:02}-{:02}", tick.month(), tick.day())
            } else {
                format!("{:02}:{:02}", tick.hour(), tick.minute())
            };
            (tick, label)
        },
    )
}

#[cfg(test)]
mod tests {
    use model::Band;

    use super::*;

    #[test]
    fn markup_in_a_name_stays_text() {
        let to = Time::from_timestamp(1_800_000_000, 0).unwrap();
        let band =
            Band { subject: "origin".into(), replica: "<script>&".into(), watched: vec![], outages: vec![] };
        let from = to - TimeDelta::hours(1);
        let drawn = timeline(Timeline { from, to, bands: vec![band], marks: vec![], cut_short: false });
        assert!(drawn.wide.svg.contains("&lt;script&gt;&amp;"), "{}", drawn.wide.svg);
    }
}
