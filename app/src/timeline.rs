//! Draws the outage timeline. The stylesheet swaps these colours for the theme's.

use chrono::{Datelike, TimeDelta, Timelike};
use model::{DrawnTimeline, Time, Timeline};
use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

const OUTAGE: RGBColor = RGBColor(0xD0, 0x30, 0x30);
const WATCHED: RGBColor = RGBColor(0xB0, 0xE0, 0xC0);
const UNWATCHED: RGBColor = RGBColor(0xE8, 0xE8, 0xE8);
const BUST: RGBColor = RGBColor(0x30, 0x60, 0xD0);
const GRID: RGBColor = RGBColor(0xD8, 0xD8, 0xD8);
const TEXT: RGBColor = RGBColor(0x50, 0x50, 0x50);

const MARGIN: i32 = 4;
/// A band is its label and then its bar.
const BAND: i32 = 50;
const LABEL: i32 = 22;
const BAR: i32 = 18;
const AXIS: i32 = 26;
/// A short outage in a long range must still be seen.
const THINNEST: i32 = 3;

pub fn draw(timeline: Timeline) -> DrawnTimeline {
    DrawnTimeline { wide: svg(&timeline, 1_120), narrow: svg(&timeline, 340), timeline }
}

fn svg(timeline: &Timeline, width: i32) -> String {
    let height = BAND * (timeline.bands.len() as i32 + 1) + AXIS;
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (width as u32, height as u32)).into_drawing_area();
    // Drawing into a string cannot fail.
    let _ = paint(&area, timeline, width, height).and_then(|()| area.present());
    drop(area);
    svg
}

fn paint<B: DrawingBackend>(
    area: &DrawingArea<B, plotters::coord::Shift>,
    timeline: &Timeline,
    width: i32,
    height: i32,
) -> Result<(), DrawingAreaErrorKind<B::ErrorType>> {
    let (from, to) = (timeline.from, timeline.to);
    let x = |time: Time| {
        let part = (time.clamp(from, to) - from).num_milliseconds() * i64::from(width - 2 * MARGIN);
        MARGIN + (part / (to - from).num_milliseconds().max(1)) as i32
    };
    let text = |words: &str, at: (i32, i32), anchor: HPos| {
        area.draw_text(
            words,
            &("sans-serif", 15).into_font().color(&TEXT).pos(Pos::new(anchor, VPos::Center)),
            at,
        )
    };
    let bar = |top: i32, start: Time, end: Time, colour: RGBColor| {
        let right = x(end).max(MARGIN + THINNEST);
        area.draw(&Rectangle::new(
            [(x(start).min(right - THINNEST), top + LABEL), (right, top + LABEL + BAR)],
            colour.filled(),
        ))
    };

    for (tick, label) in ticks(from, to, width / 110) {
        area.draw(&PathElement::new([(x(tick), LABEL), (x(tick), height - AXIS)], GRID))?;
        if (30..width - 30).contains(&x(tick)) {
            text(&label, (x(tick), height - AXIS / 2), HPos::Center)?;
        }
    }
    let mut top = 0;
    for band in &timeline.bands {
        text(&format!("{} · {}", band.subject, band.replica), (MARGIN, top + LABEL / 2), HPos::Left)?;
        bar(top, from, to, UNWATCHED)?;
        for &(start, end) in &band.watched {
            bar(top, start, end, WATCHED)?;
        }
        for outage in &band.outages {
            bar(top, outage.started_at, outage.ended_at.unwrap_or(to), OUTAGE)?;
        }
        top += BAND;
    }
    text("busts", (MARGIN, top + LABEL / 2), HPos::Left)?;
    timeline.marks.iter().try_for_each(|&(at, _)| bar(top, at, at, BUST))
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
        let drawn = draw(Timeline { from, to, bands: vec![band], marks: vec![], cut_short: false });
        assert!(drawn.wide.contains("&lt;script&gt;&amp;"), "{}", drawn.wide);
    }
}
