use model::{Chart, DrawnOverview, Overview, Time, Traffic};
use plotters::style::text_anchor::HPos;

use super::{Canvas, GOOD, INFO, RGBColor};
use crate::ui::format;

const WIDTH: i32 = 540;
const HEIGHT: i32 = 124;
const TOP: i32 = 20;
const BOTTOM: i32 = HEIGHT - 20;

pub fn overview(mut overview: Overview, now: Time) -> DrawnOverview {
    let traffic =
        overview.sites.iter_mut().map(|site| traffic(&std::mem::take(&mut site.traffic), now)).collect();
    let latencies = &overview.latencies_ms;
    // One late replica would flatten every other bar.
    let scaled = |millis: i64| u64::from(((millis + 1).pow(2).max(1)).ilog2()) + 1;
    let slowest = latencies.iter().copied().max().unwrap_or(0).min(1 << 30);
    let slots = latencies.len().max(60);
    let values = std::iter::repeat_n(None, slots - latencies.len())
        .chain(latencies.iter().map(|millis| Some(scaled(slowest.min(*millis)))));
    let top = format!("{}, on a log scale", format::duration(slowest));
    let latency = bars(values.collect(), scaled(slowest), &top, ["earlier", "latest"], INFO);
    DrawnOverview { overview, traffic, latency }
}

/// A span with no sample has no bar.
fn traffic(samples: &[Traffic], now: Time) -> [Chart; 2] {
    let mut slots = vec![None; Traffic::KEPT];
    for sample in samples {
        let age = usize::try_from((now - sample.until).num_seconds() / Traffic::SECONDS).unwrap_or(0);
        if let Some(slot) = slots.iter_mut().nth_back(age) {
            *slot = Some(sample);
        }
    }
    let series = |value: fn(&Traffic) -> Option<u64>| slots.iter().map(|slot| slot.and_then(value)).collect();
    let per_minute = 60 / Traffic::SECONDS.cast_unsigned();
    let most = slots.iter().flatten().map(|sample| sample.to_origin).max().unwrap_or(0).max(1);
    let ends = ["15 min ago", "now"];
    [
        bars(
            series(|sample| (sample.from_store * 100).checked_div(sample.requests)),
            100,
            "100%",
            ends,
            GOOD,
        ),
        bars(
            series(|sample| Some(sample.to_origin)),
            most,
            &format!("{} a minute", format::count(most * per_minute)),
            ends,
            INFO,
        ),
    ]
}

fn bars(values: Vec<Option<u64>>, most: u64, top: &str, [first, last]: [&str; 2], colour: RGBColor) -> Chart {
    Canvas::draw((WIDTH, HEIGHT), |canvas| {
        canvas.text(top, (0, TOP / 2), HPos::Left);
        canvas.text(first, (0, HEIGHT - 8), HPos::Left);
        canvas.text(last, (WIDTH - 2, HEIGHT - 8), HPos::Right);
        for y in [TOP, BOTTOM] {
            canvas.line((0, y), (WIDTH, y));
        }
        let x = |index: usize| (index * WIDTH as usize / values.len()) as i32;
        for (index, value) in values.iter().enumerate().filter_map(|(index, value)| Some((index, (*value)?)))
        {
            let height = ((value.min(most) * (BOTTOM - TOP) as u64 / most) as i32).max(1);
            canvas.fill([x(index), BOTTOM - height, (x(index + 1) - x(index) - 1).max(1), height], colour);
        }
    })
}
