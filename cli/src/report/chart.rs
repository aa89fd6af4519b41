//! Where the roofs, points and labels of a log-log chart go, in pixels.

pub mod legend;
pub mod size;

use rooftrace_analysis::report::{By, Row, Summary};
use rooftrace_analysis::units::metric;
use rooftrace_roofline::Level;

use super::scope::{Entry, Scope};
use super::{columns, labels};
use size::{LINE_HEIGHT, Size, text_width};

const BELOW_PLOT: f64 = 42.0;
/// No label covers this many of the highest-ranked points.
const KEPT_CLEAR: usize = 14;
/// From the point with the most headroom to the ring around it.
const RING_GAP: f64 = 4.0;
/// How much wider bold text is.
const BOLD: f64 = 1.1;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Roofline,
    /// For rows with bytes but no FLOPs, which a roofline has no place for.
    Bandwidth,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::Roofline => "Roofline",
            Self::Bandwidth => "Bandwidth, where FLOPs are zero or unknown",
        }
    }

    /// The one chart that a row belongs in, and its coordinates there.
    fn place(row: &Row) -> Option<(Self, f64, f64)> {
        let positive = |value: Option<f64>| value.filter(|&v| v > 0.0 && v.is_finite());
        let rate = positive(row.per_s(&row.flops));
        if let Some((intensity, rate)) = positive(row.intensity()).zip(rate) {
            return Some((Self::Roofline, intensity, rate));
        }
        let per_call = positive(Some(row.memory().value()? / row.calls.max(1) as f64))?;
        let rate = positive(row.per_s(row.memory()))?;
        Some((Self::Bandwidth, per_call, rate))
    }

    fn coordinates(self, row: &Row) -> Option<(f64, f64)> {
        let (kind, x, y) = Self::place(row)?;
        (kind == self).then_some((x, y))
    }
}

pub fn is_plotted(row: &Row) -> bool {
    Kind::place(row).is_some()
}

#[derive(Clone, Copy)]
pub struct Axis {
    /// Powers of ten.
    low: f64,
    high: f64,
    from_px: f64,
    to_px: f64,
}

impl Axis {
    fn covering(values: impl Iterator<Item = f64>, from_px: f64, to_px: f64) -> Self {
        const MIN_DECADES: f64 = 2.0;
        let powers = values.map(f64::log10).filter(|power| power.is_finite());
        let widen = |(low, high): (f64, f64), power| (low.min(power), high.max(power));
        let (low, high) = powers.fold((f64::MAX, f64::MIN), widen);
        let margin = (0.06 * (high - low)).max(0.2);
        Self {
            low: (low - margin).min(high + margin - MIN_DECADES),
            high: high + margin,
            from_px,
            to_px,
        }
    }

    pub fn px(&self, value: f64) -> f64 {
        let share = (value.log10() - self.low) / (self.high - self.low);
        self.from_px + share * (self.to_px - self.from_px)
    }

    fn min(&self) -> f64 {
        10f64.powf(self.low)
    }

    fn max(&self) -> f64 {
        10f64.powf(self.high)
    }

    /// The powers of ten to draw a line at.
    pub fn ticks(&self) -> impl Iterator<Item = i32> {
        let is_across = self.from_px < self.to_px;
        let least_gap_px = if is_across { 48.0 } else { 28.0 };
        let most_ticks = (self.to_px - self.from_px).abs() / least_gap_px;
        let step = ((self.high - self.low) / most_ticks).ceil() as usize;
        (self.low.ceil() as i32..=self.high.floor() as i32).step_by(step.max(1))
    }
}

pub struct Roof {
    pub from: (f64, f64),
    pub to: (f64, f64),
    /// `None` if there is no room for it.
    pub label: Option<String>,
    /// Others are drawn faintly.
    pub is_used: bool,
}

impl Roof {
    pub fn is_level(&self) -> bool {
        self.from.1 == self.to.1
    }

    fn crosses(&self, area: &Area) -> bool {
        let slope = (self.to.1 - self.from.1) / (self.to.0 - self.from.0);
        let y_at = |x: f64| self.from.1 + slope * (x - self.from.0);
        let (left, right) = (area.left.max(self.from.0), area.right.min(self.to.0));
        left < right && y_at(right) < area.bottom && area.top < y_at(left)
    }

    fn label_area(&self) -> Option<Area> {
        let width = text_width(self.label.as_ref().filter(|_| self.is_level())?);
        Some(Area::of_text(
            self.to.0 - 6.0 - width,
            self.to.1 - 4.0,
            width,
        ))
    }
}

pub struct Point<'a> {
    pub entry: &'a Entry<'a>,
    pub x: f64,
    pub y: f64,
    pub radius: f64,
    pub label: Option<Label>,
    /// Only for the row with the most headroom.
    pub worst: Option<Worst>,
}

/// It is anchored at the end nearest its point, so that a wider font grows away from that.
pub struct Label {
    pub text: String,
    /// A class of `plot.css`.
    pub anchor: &'static str,
    pub x: f64,
    pub y: f64,
}

/// A ring around a point, and a line up to where it would lie without headroom.
pub struct Worst {
    pub ring_radius: f64,
    pub roof_y: f64,
}

impl Point<'_> {
    fn outer_radius(&self) -> f64 {
        self.worst.as_ref().map_or(self.radius, |it| it.ring_radius)
    }

    /// The ends of the line from the ring to the roof, if they are apart.
    pub fn line_to_roof(&self) -> Option<[(f64, f64); 2]> {
        let (from_y, to_y) = (self.y - self.outer_radius(), self.worst.as_ref()?.roof_y);
        (to_y < from_y).then_some([(self.x, from_y), (self.x, to_y)])
    }
}

pub struct Chart<'a> {
    pub kind: Kind,
    pub size: &'static Size,
    pub legend: Vec<legend::Item>,
    /// The top of the frame.
    pub top: f64,
    pub height: f64,
    pub x: Axis,
    pub y: Axis,
    pub roofs: Vec<Roof>,
    /// By scope, largest first so that none is hidden. All share the axes, which then hold still.
    pub points: Vec<(&'a Scope<'a>, Vec<Point<'a>>)>,
}

/// The roofs of one model of GPU.
struct Peaks {
    /// Empty if the run has only one model.
    prefix: String,
    bytes_per_s: Option<f64>,
    compute: Vec<labels::ComputeRoof>,
}

/// The charts that have any point: the roofline first.
pub fn charts<'a>(
    summary: &Summary,
    by: By,
    scopes: &'a [Scope<'a>],
    size: &'static Size,
) -> Vec<Chart<'a>> {
    let models = summary.gpu_models();
    let peaks = models.iter().filter_map(|model| {
        let ceilings = model[0].ceilings.as_ref()?;
        Some(Peaks {
            prefix: match models.len() {
                1 => String::new(),
                _ => format!("{}: ", labels::gpu_names(model)),
            },
            bytes_per_s: ceilings.bytes_per_s(Level::Memory),
            compute: labels::compute_roofs(ceilings, summary.rows(by)),
        })
    });
    let peaks: Vec<_> = peaks.collect();
    let kinds = [Kind::Roofline, Kind::Bandwidth].into_iter();
    let charts = kinds.filter_map(|kind| Chart::new(kind, size, scopes, &peaks));
    charts.collect()
}

impl<'a> Chart<'a> {
    fn new(
        kind: Kind,
        size: &'static Size,
        scopes: &'a [Scope<'a>],
        peaks: &[Peaks],
    ) -> Option<Self> {
        let entries = scopes.iter().flat_map(|scope| &scope.entries);
        let entries = Vec::from_iter(entries.filter(|it| kind.coordinates(it.row).is_some()));
        let places = entries
            .iter()
            .filter_map(|entry| kind.coordinates(entry.row));
        let (mut xs, mut ys): (Vec<_>, Vec<_>) = places.unzip();
        if xs.is_empty() {
            return None;
        }
        for peaks in peaks {
            if kind == Kind::Bandwidth {
                ys.extend(peaks.bytes_per_s);
                // The largest calls lie near the roof, where its name goes.
                xs.extend(xs.iter().copied().reduce(f64::max).map(|x| x * 3.0));
                continue;
            }
            for roof in peaks.compute.iter().filter(|roof| roof.is_used) {
                ys.push(roof.flops_per_s);
                // Leave room right of the ridge for the roof's name.
                let ridge = peaks.bytes_per_s.map(|rate| roof.flops_per_s / rate);
                xs.extend(ridge.into_iter().flat_map(|x| [x / 10.0, x * 20.0]));
            }
        }
        let legend = legend::lay_out(kind.title(), &entries, size);
        let top = legend.last()?.y + 10.0;
        let bottom = top
            + match kind {
                Kind::Roofline => size.roofline_height,
                Kind::Bandwidth => size.bandwidth_height,
            };
        let mut chart = Self {
            kind,
            size,
            legend,
            top,
            height: bottom + BELOW_PLOT,
            x: Axis::covering(xs.into_iter(), size.left, size.right),
            y: Axis::covering(ys.into_iter().flat_map(|y| [y, y * 1.2]), bottom, top),
            roofs: Vec::new(),
            points: Vec::new(),
        };
        peaks.iter().for_each(|peaks| chart.add_roofs(peaks));
        chart.drop_crowded_roof_labels();
        chart.points = Vec::from_iter(scopes.iter().map(|scope| (scope, chart.place(scope))));
        Some(chart)
    }

    pub fn bottom(&self) -> f64 {
        self.height - BELOW_PLOT
    }

    fn add_roofs(&mut self, peaks: &Peaks) {
        let (x, y, prefix) = (self.x, self.y, &peaks.prefix);
        let (top, names_roofs) = (self.top, self.size.names_roofs);
        // A roof needs room above it for its name.
        let fits = |rate: f64| rate > y.min() && y.px(rate) > top + LINE_HEIGHT;
        let mut add = |from: (f64, f64), to: (f64, f64), label, is_used| {
            if from.0 < to.0 {
                self.roofs.push(Roof {
                    from: (x.px(from.0), y.px(from.1)),
                    to: (x.px(to.0), y.px(to.1)),
                    label: Some(label).filter(|_| is_used || names_roofs),
                    is_used,
                });
            }
        };
        if let Some(rate) = peaks.bytes_per_s {
            let label = format!("{prefix}memory {}", metric(rate, "B/s"));
            if self.kind == Kind::Bandwidth {
                add((x.min(), rate), (x.max(), rate), label, true);
            } else {
                let rates = peaks.compute.iter().map(|roof| roof.flops_per_s);
                let highest = rates.filter(|&rate| fits(rate)).reduce(f64::max);
                let from = x.min().max(y.min() / rate);
                let to = x.max().min(highest.unwrap_or(y.max()) / rate);
                add((from, from * rate), (to, to * rate), label, true);
            }
        }
        for roof in &peaks.compute {
            let rate = roof.flops_per_s;
            if self.kind == Kind::Roofline && fits(rate) {
                let ridge = peaks.bytes_per_s.map_or(0.0, |bytes| rate / bytes);
                let label = match (names_roofs, metric(rate, "FLOP/s")) {
                    (true, rate) => format!("{prefix}{} {rate}", roof.name),
                    (false, rate) => format!("{prefix}{rate}"),
                };
                let from = ridge.max(x.min());
                add((from, rate), (x.max(), rate), label, roof.is_used);
            }
        }
    }

    fn drop_crowded_roof_labels(&mut self) {
        self.roofs.sort_by_key(|roof| !roof.is_used);
        let mut taken: Vec<Area> = Vec::new();
        for roof in &mut self.roofs {
            match roof.label_area() {
                Some(area) if taken.iter().any(|other| other.meets(&area)) => roof.label = None,
                area => taken.extend(area),
            }
        }
    }

    fn place(&self, scope: &'a Scope<'a>) -> Vec<Point<'a>> {
        let duration = |entry: &Entry<'_>| entry.row.time.duration_ns as f64;
        let longest = scope.entries.iter().map(duration).fold(1.0, f64::max);
        let largest_radius = self.size.roofline_height / 21.5;
        let points = scope.entries.iter().filter_map(|entry| {
            let (x, y) = self.kind.coordinates(entry.row)?;
            let radius = (largest_radius * (duration(entry) / longest).sqrt()).max(3.5);
            let roof_share = entry.row.roof_share().filter(|_| entry.is_worst);
            Some(Point {
                entry,
                x: self.x.px(x),
                y: self.y.px(y),
                radius,
                label: None,
                worst: roof_share.map(|share| Worst {
                    ring_radius: radius + RING_GAP,
                    roof_y: self.y.px(y / share).max(self.top),
                }),
            })
        });
        let mut points: Vec<_> = points.collect();
        self.label(&mut points);
        points.sort_by(|a, b| b.radius.total_cmp(&a.radius));
        points
    }

    /// Names the highest-ranked points, each on the first side where it covers nothing. The worst
    /// is named in any case, where it covers least.
    fn label(&self, points: &mut [Point<'_>]) {
        let size = self.size;
        points.sort_by_key(|point| point.worst.is_none());
        let ranked_first = points.iter().take(size.labelled_points.max(KEPT_CLEAR));
        let discs = ranked_first.map(|point| Area {
            left: point.x - point.outer_radius(),
            right: point.x + point.outer_radius(),
            top: point.y - point.outer_radius(),
            bottom: point.y + point.outer_radius(),
        });
        let roof_labels = self.roofs.iter().filter_map(Roof::label_area);
        let mut taken: Vec<_> = discs.chain(roof_labels).collect();
        for point in points.iter_mut().take(size.labelled_points) {
            let mut text = abridged(&point.entry.label, size.max_label_chars);
            let mut width = text_width(&text);
            let to_win = columns::headroom(point.entry.row).filter(|_| point.worst.is_some());
            if let Some(to_win) = &to_win {
                text += &format!(": {to_win} to win");
                width = BOLD * text_width(&text);
            }
            let (x, y, gap) = (point.x, point.y, point.outer_radius() + 4.0);
            let (above, below) = (y - gap, y + gap + 8.0);
            let x_inside = (x - width / 2.0)
                .min(size.right - width - 2.0)
                .max(size.left + 2.0);
            let sides = [
                (x + gap, y + 4.0),
                (x - gap - width, y + 4.0),
                (x - width / 2.0, below),
                (x - width / 2.0, above),
                (x, below),
                (x - width, below),
                (x, above),
                (x - width, above),
                (x_inside, below),
                (x_inside, above),
            ];
            let is_inside = |&(x, y): &(f64, f64)| {
                let area = Area::of_text(x, y, width);
                let is_across = area.left > size.left && area.right < size.right;
                is_across && area.top > self.top && area.bottom < self.bottom()
            };
            let covered = |&(x, y): &(f64, f64)| {
                let area = Area::of_text(x, y, width);
                taken.iter().filter(|other| other.meets(&area)).count()
            };
            let crosses_roof = |&(x, y): &(f64, f64)| {
                let mut used = self.roofs.iter().filter(|roof| roof.is_used);
                used.any(|roof| roof.crosses(&Area::of_text(x, y, width)))
            };
            // The worst point's line to its roof can carry its label further up.
            let on_line = point
                .line_to_roof()
                .map(|_| (x_inside, above - 2.0 * LINE_HEIGHT));
            let sides = sides.into_iter().chain(on_line);
            let sides = sides.filter(|it| to_win.is_some() || covered(it) == 0);
            let best = sides.min_by_key(|it| (!is_inside(it), covered(it), crosses_roof(it)));
            if let Some((x, y)) = best.filter(|it| to_win.is_some() || is_inside(it)) {
                taken.push(Area::of_text(x, y, width));
                let (anchor, x) = match (x > point.x, x + width < point.x - 1.0) {
                    (true, _) => ("start", x),
                    (_, true) => ("end", x + width),
                    _ => ("middle", x + width / 2.0),
                };
                point.label = Some(Label { text, anchor, x, y });
            }
        }
    }
}

/// A long name loses its template arguments first. Hovering gives them back.
fn abridged(label: &str, max_chars: usize) -> String {
    if label.chars().count() <= max_chars {
        return label.to_owned();
    }
    let mut chars = label.chars();
    let first = chars.next();
    let rest = chars.take(max_chars - 2).take_while(|&c| c != '<');
    first.into_iter().chain(rest).chain(['…']).collect()
}

struct Area {
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

impl Area {
    fn of_text(left: f64, baseline: f64, width: f64) -> Self {
        Self {
            left,
            right: left + width,
            top: baseline + 3.0 - LINE_HEIGHT,
            bottom: baseline + 3.0,
        }
    }

    fn meets(&self, other: &Self) -> bool {
        let across = self.left < other.right && other.left < self.right;
        across && self.top < other.bottom && other.top < self.bottom
    }
}
