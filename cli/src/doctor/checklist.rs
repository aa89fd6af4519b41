//! The findings, as text and as JSON.

use std::fmt;

use rooftrace_loader::{Error, shown};
use serde::Serialize;
use serde_json::{Value, json};

/// In the order shown: what the later ones depend on comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Driver,
    Access,
    Gpus,
    Runtime,
    Sdk,
    Dependencies,
    Release,
    Counters,
    Stacks,
    Variables,
    Backends,
    Recording,
}

impl Topic {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Recording works, but less well.
    Warning,
    Failed,
    /// An earlier finding makes the question moot.
    Skipped,
}

pub struct Check {
    topic: Topic,
    status: Status,
    summary: String,
    details: Vec<String>,
    fix: Option<String>,
}

impl Check {
    pub fn details(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        (self.details).extend(lines.into_iter().map(|line| shown(line.as_ref())));
    }
}

#[derive(Default)]
pub struct Checklist {
    checks: Vec<Check>,
    /// The one that would be taken.
    pub backend: Option<&'static str>,
}

impl Checklist {
    pub fn pass(&mut self, topic: Topic, summary: &str) -> &mut Check {
        self.add(topic, Status::Ok, summary, None)
    }

    pub fn skip(&mut self, topic: Topic, summary: &str) {
        self.add(topic, Status::Skipped, summary, None);
    }

    pub fn warn(&mut self, topic: Topic, summary: &str, fix: &str) -> &mut Check {
        self.add(topic, Status::Warning, summary, Some(fix))
    }

    pub fn fail(&mut self, topic: Topic, summary: &str, fix: &str) -> &mut Check {
        self.add(topic, Status::Failed, summary, Some(fix))
    }

    pub fn fail_with(&mut self, topic: Topic, error: &Error) {
        self.fail(topic, error.summary(), error.fix())
            .details(error.details());
    }

    fn add(&mut self, topic: Topic, status: Status, text: &str, fix: Option<&str>) -> &mut Check {
        let place = self.checks.partition_point(|check| check.topic <= topic);
        let check = Check {
            topic,
            status,
            summary: shown(text),
            details: Vec::new(),
            fix: fix.map(shown),
        };
        self.checks.insert(place, check);
        &mut self.checks[place]
    }

    /// Makes warnings of their failures, once recording is known not to need them.
    pub fn excuse(&mut self, topics: &[Topic]) {
        for check in &mut self.checks {
            if check.status == Status::Failed && topics.contains(&check.topic) {
                check.status = Status::Warning;
            }
        }
    }

    pub fn would_record(&self) -> bool {
        self.checks.iter().all(|c| c.status != Status::Failed)
    }

    pub fn to_json(&self) -> Value {
        let checks = self.checks.iter().map(|check| {
            json!({
                "name": check.topic.name(),
                "status": check.status,
                "summary": check.summary,
                "details": check.details,
                "fix": check.fix,
            })
        });
        json!({
            "schema": 1,
            "ok": self.would_record(),
            "backend": self.backend.filter(|_| self.would_record()),
            "checks": Vec::from_iter(checks),
        })
    }
}

impl fmt::Display for Checklist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for check in &self.checks {
            let mark = match check.status {
                Status::Ok => "ok",
                Status::Warning => "warn",
                Status::Failed => "FAIL",
                Status::Skipped => "-",
            };
            writeln!(f, "{mark:<5} {:<13} {}", check.topic.name(), check.summary)?;
            let fix = check.fix.as_ref().map(|fix| format!("fix: {fix}"));
            for line in check.details.iter().chain(&fix) {
                writeln!(f, "{:20}{line}", "")?;
            }
        }
        match self.backend.filter(|_| self.would_record()) {
            Some(name) => writeln!(f, "\nRecording would work, with the {name} back end."),
            None => writeln!(f, "\nRecording would not work. Start with the first FAIL."),
        }
    }
}
