//! Walks through the file, and hands over its records one at a time.

use std::fmt;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};
use serde::Deserializer;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;

use super::guard::Guard;
use super::records::{
    ApiCall, Copy, CounterName, Counters, Dispatch, Functions, Message, Metadata, Symbol,
};
use crate::import::agent::Agent;
use crate::import::open;
use crate::import::progress::Progress;

pub enum Record {
    Metadata(Metadata),
    Agent(Agent),
    Symbol(Symbol),
    CounterName(CounterName),
    Counters(Counters),
    Message(Message),
    EndOfMessages,
    Functions(Functions),
    Range(ApiCall),
    ApiCall(ApiCall),
    Dispatch(Dispatch),
    Copy(Copy),
    EndOfProcess,
}

/// The other lists are skipped.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Preview,
    Descriptions,
    Work,
}

/// An object or a list in the file.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    File,
    Processes,
    Process,
    Strings,
    CallbackRecords,
    BufferRecords,
    Metadata,
    Agents,
    Symbols,
    CounterNames,
    Counters,
    Messages,
    Functions,
    Ranges,
    ApiCalls,
    Dispatches,
    Copies,
}

impl Place {
    fn member(self, name: &str, wanted: Wanted) -> Option<Self> {
        use Place::*;
        let member = match (self, name) {
            (File, "rocprofiler-sdk-tool") => return Some(Processes),
            (Process, "strings") => return Some(Strings),
            (Process, "callback_records") => return Some(CallbackRecords),
            (Process, "buffer_records") => return Some(BufferRecords),
            (Process, "metadata") => Metadata,
            (Process, "agents") => Agents,
            (Process, "kernel_symbols") => Symbols,
            (Process, "counters") => CounterNames,
            (Strings, "marker_api") => Messages,
            (Strings, "buffer_records") => Functions,
            (CallbackRecords, "counter_collection") => Counters,
            (BufferRecords, "marker_api") => Ranges,
            (BufferRecords, "hip_api" | "hsa_api" | "rccl_api") => ApiCalls,
            (BufferRecords, "kernel_dispatch") => Dispatches,
            (BufferRecords, "memory_copy") => Copies,
            _ => return None,
        };
        let is_work = member == Dispatches;
        let is_wanted = match wanted {
            Wanted::Preview => matches!(member, Dispatches | Counters),
            Wanted::Descriptions => !is_work,
            Wanted::Work => is_work,
        };
        is_wanted.then_some(member)
    }
}

type Take<'a> = dyn FnMut(Record) -> Result<()> + 'a;

pub fn walk(
    path: &Path,
    wanted: Wanted,
    progress: &Progress<'_>,
    take: &mut Take<'_>,
) -> Result<()> {
    let failure = || format!("cannot read {}", path.display());
    let text = Guard::new(open::text(path, progress).with_context(failure)?);
    let mut json = serde_json::Deserializer::from_reader(BufReader::with_capacity(64 << 10, text));
    let mut walker = Walker {
        wanted,
        take,
        refusal: None,
    };
    let outcome = At(Place::File, &mut walker).deserialize(&mut json);
    let Err(error) = outcome.and_then(|()| json.end()) else {
        return Ok(());
    };
    let path = path.display();
    Err(walker.refusal.unwrap_or_else(|| match error.classify() {
        Category::Io => Error::from(std::io::Error::from(error)).context(failure()),
        Category::Eof => anyhow!(
            "{path} is cut short. Copy it again; if rocprofv3 was killed as it wrote, record again"
        ),
        Category::Syntax => anyhow!("{path} is not valid JSON: {error}. Use the original file"),
        Category::Data => {
            // The message may quote a string of any length.
            let cause: String = error.to_string().chars().take(200).collect();
            anyhow!(
                "{path} is not as rocprofv3 writes it: {cause}. Use the original file, or \
                 rocprofv3's database or CSV files"
            )
        }
    }))
}

struct Walker<'a, 't> {
    wanted: Wanted,
    take: &'a mut Take<'t>,
    /// The error of `take`, which serde has no way to carry.
    refusal: Option<Error>,
}

impl Walker<'_, '_> {
    fn give<E: de::Error>(&mut self, record: Record) -> Result<(), E> {
        (self.take)(record).map_err(|error| {
            self.refusal = Some(error);
            E::custom("stopped")
        })
    }

    fn give_each<'de, T: de::Deserialize<'de>, L: SeqAccess<'de>>(
        &mut self,
        mut list: L,
        record: fn(T) -> Record,
    ) -> Result<(), L::Error> {
        while let Some(element) = list.next_element()? {
            self.give(record(element))?;
        }
        Ok(())
    }
}

struct At<'w, 'a, 't>(Place, &'w mut Walker<'a, 't>);

impl<'de> DeserializeSeed<'de> for At<'_, '_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        use Place::*;
        match self.0 {
            Metadata => (self.1).give(Record::Metadata(de::Deserialize::deserialize(json)?)),
            File | Process | Strings | CallbackRecords | BufferRecords => {
                json.deserialize_map(self)
            }
            _ => json.deserialize_seq(self),
        }
    }
}

impl<'de> Visitor<'de> for At<'_, '_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("records")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<(), M::Error> {
        let Self(place, walker) = self;
        while let Some(name) = members.next_key::<String>()? {
            match place.member(&name, walker.wanted) {
                Some(member) => members.next_value_seed(At(member, walker))?,
                None => _ = members.next_value::<IgnoredAny>()?,
            }
        }
        match place {
            Place::Process => walker.give(Record::EndOfProcess),
            _ => Ok(()),
        }
    }

    fn visit_seq<L: SeqAccess<'de>>(self, mut list: L) -> Result<(), L::Error> {
        let Self(place, walker) = self;
        match place {
            Place::Agents => walker.give_each(list, Record::Agent),
            Place::Symbols => walker.give_each(list, Record::Symbol),
            Place::CounterNames => walker.give_each(list, Record::CounterName),
            Place::Counters => walker.give_each(list, Record::Counters),
            Place::Functions => walker.give_each(list, Record::Functions),
            Place::Ranges => walker.give_each(list, Record::Range),
            Place::ApiCalls => walker.give_each(list, Record::ApiCall),
            Place::Dispatches => walker.give_each(list, Record::Dispatch),
            Place::Copies => walker.give_each(list, Record::Copy),
            Place::Messages => {
                walker.give_each(list, Record::Message)?;
                walker.give(Record::EndOfMessages)
            }
            _ => {
                while (list.next_element_seed(At(Place::Process, walker))?).is_some() {}
                Ok(())
            }
        }
    }
}
