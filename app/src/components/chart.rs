use leptos::prelude::*;
use model::{Chart, Spot};

/// A chart, with its links laid over it. They are for the pointer: a table beside it has the same.
#[component]
pub fn Picture(chart: Chart, #[prop(optional)] class: &'static str) -> impl IntoView {
    let Chart { svg, size: (width, height), spots } = chart;
    let spot = |Spot { area: [x, y, width, height], label, href }| {
        let (label, href) =
            (html_escape::encode_text(&label), html_escape::encode_double_quoted_attribute(&href));
        format!(
            r#"<a href="{href}" tabindex="-1"><rect x="{x}" y="{y}" width="{width}" height="{height}"><title>{label}</title></rect></a>"#
        )
    };
    let spots: String = spots.into_iter().map(spot).collect();
    view! {
        <div class=format!("chart {class}") aria-hidden="true">
            <div inner_html=svg></div>
            <svg class="spots" viewBox=format!("0 0 {width} {height}") inner_html=spots></svg>
        </div>
    }
}
