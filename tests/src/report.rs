//! The output of `rooftrace report --format json`.

use std::fmt;
use std::ops::Deref;

use serde_json::Value;

use crate::Outcome;

/// Index it as JSON: `report["complete"]`.
#[derive(Debug)]
pub struct Report {
    json: Value,
    /// What `report` wrote to standard error.
    pub messages: String,
}

impl Report {
    #[track_caller]
    pub(crate) fn parse(outcome: Outcome) -> Self {
        match serde_json::from_str(&outcome.stdout) {
            Ok(json) => Self {
                json,
                messages: outcome.stderr,
            },
            Err(error) => panic!("the report is not JSON ({error}): {outcome}"),
        }
    }

    /// `kernels` or `ops`.
    #[track_caller]
    pub fn rows(&self, table: &str) -> &[Value] {
        let rows = self.json[table].as_array();
        rows.unwrap_or_else(|| panic!("no {table} in {self}"))
    }

    #[track_caller]
    pub fn kernel(&self, name: &str) -> &Value {
        self.row("kernels", name)
    }

    #[track_caller]
    pub fn op(&self, name: &str) -> &Value {
        self.row("ops", name)
    }

    #[track_caller]
    fn row(&self, table: &str, name: &str) -> &Value {
        let mut found = self.rows(table).iter().filter(|row| row["name"] == name);
        match (found.next(), found.next()) {
            (Some(row), None) => row,
            _ => panic!("expected one {name:?} among the {table} of {self}"),
        }
    }

    /// The sum of a field over all kernels, such as `dispatches`.
    #[track_caller]
    pub fn total(&self, field: &str) -> u64 {
        let values = self.rows("kernels").iter().map(|row| row[field].as_u64());
        let total: Option<u64> = values.sum();
        total.unwrap_or_else(|| panic!("a kernel has no {field} in {self}"))
    }
}

impl Deref for Report {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.json
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.8000}\n{}", self.json.to_string(), self.messages)
    }
}
