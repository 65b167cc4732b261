use std::time::Instant;

/// Each figure is the median of this many, taken in turn with its peers'.
pub fn rounds() -> usize {
    std::env::var("ROUNDS").map_or(5, |rounds| rounds.parse().unwrap())
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// For each of `count` subjects, the medians of what `measure` gives.
pub async fn in_turns<const N: usize>(
    count: usize,
    rounds: usize,
    mut measure: impl AsyncFnMut(usize) -> [f64; N],
) -> Vec<[f64; N]> {
    let mut samples = vec![Vec::new(); count];
    for turn in 0..count * rounds {
        samples[turn % count].push(measure(turn % count).await);
    }
    samples
        .iter()
        .map(|samples| std::array::from_fn(|figure| median(samples.iter().map(|sample| sample[figure]))))
        .collect()
}

pub async fn millis<T>(work: impl Future<Output = T>) -> f64 {
    let began = Instant::now();
    work.await;
    began.elapsed().as_secs_f64() * 1e3
}

pub fn heading(columns: &[&str]) {
    println!("| {} |\n|{}", columns.join(" | "), " --- |".repeat(columns.len()));
}

/// With three significant digits or more.
pub fn row(name: &str, figures: &[f64]) {
    let shown =
        |figure: &f64| format!(" {figure:.*} |", usize::from(*figure < 100.0) + usize::from(*figure < 10.0));
    println!("| {name} |{}", figures.iter().map(shown).collect::<String>());
}
