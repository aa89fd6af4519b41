//! A Parquet table with a row per dispatch or copy. It keeps to the types that Spark reads too: signed
//! integers, and timestamps in microseconds.

mod columns;

use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::HashMap;
use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::parser::parse_message_type;
use rooftrace_analysis::dispatches::Dispatches;

use crate::output::Output;
use columns::{COLUMNS, Cell, Row};

/// A row group is held in memory until it has this many rows, or this much distinct text.
const GROUP_ROWS: usize = 1 << 16;
const GROUP_TEXT_BYTES: usize = 16 << 20;

pub fn write(dispatches: &Dispatches<'_>, out: &mut Output) -> Result<()> {
    let mut file = open(out).map_err(unwrapped)?;
    let mut group = Group::new();
    dispatches.for_each_record(|record| -> Result<()> {
        Row::of(record).iter().for_each(|row| group.add(row));
        if group.rows == GROUP_ROWS || group.text_bytes > GROUP_TEXT_BYTES {
            group.write(&mut file)?;
        }
        Ok(())
    })?;
    if group.rows > 0 {
        group.write(&mut file)?;
    }
    file.close().map_err(unwrapped)?;
    Ok(())
}

fn open(out: &mut Output) -> Result<SerializedFileWriter<&mut Output>, ParquetError> {
    let field = |(name, cell): &(&str, Cell)| match cell {
        Cell::Text(_) => format!("optional binary {name} (STRING);"),
        Cell::Whole(_) => format!("optional int64 {name};"),
        Cell::UnixMicros(_) => format!("optional int64 {name} (TIMESTAMP(MICROS,true));"),
        Cell::Real(_) => format!("optional double {name};"),
        Cell::Flag(_) => format!("optional boolean {name};"),
    };
    let fields: String = COLUMNS.iter().map(field).collect();
    let schema = parse_message_type(&format!("message dispatch {{ {fields} }}"))?;
    let mut properties = WriterProperties::builder()
        .set_created_by(concat!("rooftrace version ", env!("CARGO_PKG_VERSION")).into())
        .set_compression(Compression::SNAPPY)
        .set_dictionary_page_size_limit(2 * GROUP_TEXT_BYTES);
    for rising in ["start_time", "start_ns", "launch_start_ns", "launch_end_ns"] {
        properties = properties
            .set_column_dictionary_enabled(rising.into(), false)
            .set_column_encoding(rising.into(), Encoding::DELTA_BINARY_PACKED);
    }
    SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties.build()))
}

/// A failed write already says what and where.
fn unwrapped(error: ParquetError) -> anyhow::Error {
    match error {
        ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
            Ok(cause) => (*cause).into(),
            Err(cause) => anyhow::Error::from_boxed(cause),
        },
        other => other.into(),
    }
}

struct Group {
    columns: Vec<Column>,
    rows: usize,
    /// Rows that have the same text share its bytes.
    texts: HashMap<String, ByteArray>,
    text_bytes: usize,
}

/// The cells that are not null, in the vector of the column's type.
#[derive(Default)]
struct Column {
    present: Vec<i16>,
    texts: Vec<ByteArray>,
    wholes: Vec<i64>,
    reals: Vec<f64>,
    flags: Vec<bool>,
}

impl Group {
    fn new() -> Self {
        Self {
            columns: COLUMNS.iter().map(|_| Column::default()).collect(),
            rows: 0,
            texts: HashMap::default(),
            text_bytes: 0,
        }
    }

    fn add(&mut self, row: &Row<'_>) {
        let mut shared = |text: &str| match self.texts.get(text) {
            Some(known) => known.clone(),
            None => {
                self.text_bytes += text.len();
                let entry = self.texts.entry(text.to_owned());
                entry.or_insert(text.into()).clone()
            }
        };
        for ((_, cell), column) in COLUMNS.iter().zip(&mut self.columns) {
            let present = match *cell {
                Cell::Text(get) => {
                    let text = Some(get(row)).filter(|text| !text.is_empty());
                    push(&mut column.texts, text.map(&mut shared))
                }
                Cell::Whole(get) | Cell::UnixMicros(get) => push(&mut column.wholes, get(row)),
                Cell::Real(get) => push(&mut column.reals, get(row)),
                Cell::Flag(get) => push(&mut column.flags, Some(get(row))),
            };
            column.present.push(present.into());
        }
        self.rows += 1;
    }

    /// Leaves the group empty.
    fn write(&mut self, file: &mut SerializedFileWriter<&mut Output>) -> Result<()> {
        let mut group = file.next_row_group().map_err(unwrapped)?;
        let full = std::mem::replace(self, Self::new());
        for ((name, cell), column) in COLUMNS.iter().zip(full.columns) {
            let out = group.next_column().map_err(unwrapped)?;
            let out = out.with_context(|| format!("the schema lacks {name}"))?;
            let present = &column.present;
            match cell {
                Cell::Text(_) => put::<ByteArrayType>(out, &column.texts, present),
                Cell::Real(_) => put::<DoubleType>(out, &column.reals, present),
                Cell::Flag(_) => put::<BoolType>(out, &column.flags, present),
                Cell::Whole(_) | Cell::UnixMicros(_) => {
                    put::<Int64Type>(out, &column.wholes, present)
                }
            }
            .map_err(unwrapped)?;
        }
        group.close().map_err(unwrapped)?;
        Ok(())
    }
}

fn push<T>(cells: &mut Vec<T>, cell: Option<T>) -> bool {
    let present = cell.is_some();
    cells.extend(cell);
    present
}

fn put<T: DataType>(
    mut out: SerializedColumnWriter<'_>,
    cells: &[T::T],
    present: &[i16],
) -> Result<(), ParquetError> {
    out.typed::<T>().write_batch(cells, Some(present), None)?;
    out.close()
}
