//! The columns that place a row under its roofs, as the table and the page both show them.

use rooftrace_analysis::report::{Amount, Row};
use rooftrace_analysis::units::{digits, metric, percent, time};

use super::grid::Align;
use super::labels;

pub struct Column {
    pub heading: &'static str,
    pub meaning: &'static str,
    pub text: fn(&Row) -> Option<String>,
    /// What it sorts by. A column of words has none.
    pub number: Option<fn(&Row) -> Option<f64>>,
}

impl Column {
    pub fn align(&self) -> Align {
        self.number.map_or(Align::Left, |_| Align::Right)
    }
}

pub const ROOF_COLUMNS: [Column; 11] = [
    Column {
        heading: "FLOP/B",
        meaning: "Arithmetic intensity: FLOPs per byte beyond L2",
        text: intensity,
        number: Some(Row::intensity),
    },
    Column {
        heading: "TFLOP/s",
        meaning: "FLOPs over GPU time",
        text: |row| rate(row, &row.flops, 1e12),
        number: Some(|row| row.per_s(&row.flops)),
    },
    Column {
        heading: "GB/s",
        meaning: "Bytes beyond L2 over GPU time",
        text: |row| rate(row, row.memory(), 1e9),
        number: Some(|row| row.per_s(row.memory())),
    },
    Column {
        heading: "Bound",
        meaning: "The roof that sets the least time",
        text: |row| Some(row.bound()?.name().into()),
        number: None,
    },
    Column {
        heading: "Of roof",
        meaning: "The time that the roof allows over the time spent; ! is above the roof",
        text: roof_share,
        number: Some(Row::roof_share),
    },
    Column {
        heading: "Headroom",
        meaning: "The time spent minus the time that the roof allows",
        text: headroom,
        number: Some(Row::headroom_ns),
    },
    Column {
        heading: "Exchanged",
        meaning: "The bytes of a collective: the larger buffer of each call",
        text: exchanged,
        number: Some(|row| row.traffic.as_ref()?.bytes()),
    },
    Column {
        heading: "Ranks",
        meaning: "How many ranks take part in a collective",
        text: ranks,
        number: Some(|row| Some(f64::from(*row.traffic.as_ref()?.ranks.last()?))),
    },
    Column {
        heading: "Bus GB/s",
        meaning: "The bus bandwidth of a collective, as rccl-tests defines it",
        text: |row| Some(digits(row.traffic.as_ref()?.bus_bytes_per_s()? / 1e9)),
        number: Some(|row| row.traffic.as_ref()?.bus_bytes_per_s()),
    },
    Column {
        heading: "Slowest",
        meaning: "The rank that spent longest, and by how much it exceeds the mean",
        text: slowest,
        number: None,
    },
    Column {
        heading: "Basis",
        meaning: "Where the FLOPs and bytes come from",
        text: labels::bases,
        number: None,
    },
];

fn marked(mark: &str, applies: bool, text: String) -> String {
    match applies {
        true => format!("{mark}{text}"),
        false => text,
    }
}

fn intensity(row: &Row) -> Option<String> {
    let mark = match (row.flops.is_lower_bound(), row.memory().is_lower_bound()) {
        (true, true) => "~",
        (true, false) => "≥",
        (false, true) => "≤",
        (false, false) => "",
    };
    Some(format!("{mark}{}", digits(row.intensity()?)))
}

fn rate(row: &Row, amount: &Amount, unit: f64) -> Option<String> {
    let text = digits(row.per_s(amount)? / unit);
    Some(marked("≥", amount.is_lower_bound(), text))
}

fn roof_share(row: &Row) -> Option<String> {
    let text = percent(row.roof_share()?);
    let text = marked("≥", row.allowed_time.is_lower_bound, text).replace("≥<0.1", "≥0.0");
    Some(marked("! ", row.is_above_roof(), text))
}

pub fn headroom(row: &Row) -> Option<String> {
    let text = time(row.headroom_ns()?);
    Some(marked("≤", row.allowed_time.is_lower_bound, text))
}

fn exchanged(row: &Row) -> Option<String> {
    let traffic = row.traffic.as_ref()?;
    Some(marked(
        "≥",
        traffic.is_lower_bound,
        metric(traffic.bytes()?, "B"),
    ))
}

fn ranks(row: &Row) -> Option<String> {
    let ranks = &row.traffic.as_ref()?.ranks;
    match (ranks.first()?, ranks.last()?) {
        (fewest, most) if fewest == most => Some(most.to_string()),
        (fewest, most) => Some(format!("{fewest} to {most}")),
    }
}

fn slowest(row: &Row) -> Option<String> {
    let slowest = row.slowest().filter(|slowest| slowest.mean_ns > 0.0)?;
    let excess = 100.0 * (slowest.duration_ns as f64 / slowest.mean_ns - 1.0);
    Some(format!("{} +{excess:.0}%", slowest.worker.label()))
}
