//! `format` encodes and decodes Perfetto's messages by hand. These tests hold its numbers against
//! Perfetto's own schema.

use std::collections::BTreeMap;
use std::fs;

use protobuf::descriptor::field_descriptor_proto::Type;
use protobuf::reflect::{FieldDescriptor, MessageDescriptor, RuntimeFieldType, RuntimeType};
use rooftrace_format::{Event, Process, Writer};
use rooftrace_tests::{checkout, perfetto_schema};
use syn::visit::{self, Visit};
use syn::{Expr, Item, Lit};

/// Perfetto's fields and enum values by name, such as `TrackEvent.name`. Only a field has a type.
#[derive(Default)]
struct Protocol(BTreeMap<String, (i64, Option<Type>)>);

impl Protocol {
    fn load() -> Self {
        let mut protocol = Self::default();
        protocol.add(perfetto_schema::trace());
        protocol
    }

    fn add(&mut self, message: &MessageDescriptor) {
        let enum_of = |field: FieldDescriptor| match field.runtime_field_type() {
            RuntimeFieldType::Singular(RuntimeType::Enum(values)) => Some(values),
            _ => None,
        };
        for nested in (message.nested_enums()).chain(message.fields().filter_map(enum_of)) {
            for value in nested.values() {
                let name = format!("{}.{}", nested.name_to_package(), value.name());
                self.0.insert(name, (value.value().into(), None));
            }
        }
        for field in message.fields() {
            let name = format!("{}.{}", message.name_to_package(), field.name());
            let entry = (field.number().into(), Some(field.proto().type_()));
            if self.0.insert(name, entry).is_none()
                && let RuntimeFieldType::Singular(RuntimeType::Message(inner))
                | RuntimeFieldType::Repeated(RuntimeType::Message(inner)) =
                    field.runtime_field_type()
            {
                self.add(&inner);
            }
        }
    }

    /// The numbers that a message or an enum uses.
    fn numbers_in(&self, scope: &str) -> Vec<i64> {
        let is_inside = |name: &str| name.rsplit_once('.').is_some_and(|it| it.0 == scope);
        let inside = self.0.iter().filter(|(name, _)| is_inside(name));
        let numbers: Vec<_> = inside.map(|(_, entry)| entry.0).collect();
        assert!(!numbers.is_empty(), "Perfetto has no {scope}");
        numbers
    }
}

struct Constant {
    value: i64,
    /// The names in the first line of its comment.
    names: Vec<String>,
    /// That line begins with "Not in".
    is_ours: bool,
}

/// The constants of `perfetto.rs` by their paths, such as `packet::TIMESTAMP`.
fn constants() -> BTreeMap<String, Constant> {
    fn literal(expression: &Expr) -> Option<&Lit> {
        match expression {
            Expr::Lit(it) => Some(&it.lit),
            _ => None,
        }
    }
    fn collect(items: &[Item], prefix: &str, all: &mut BTreeMap<String, Constant>) {
        for item in items {
            let constant = match item {
                Item::Const(constant) => constant,
                Item::Mod(module) => {
                    let items = &module.content.as_ref().unwrap().1;
                    collect(items, &format!("{prefix}{}::", module.ident), all);
                    continue;
                }
                _ => panic!("perfetto.rs may hold only constants and modules"),
            };
            let path = format!("{prefix}{}", constant.ident);
            let comment = (constant.attrs.first())
                .and_then(|attribute| literal(&attribute.meta.require_name_value().ok()?.value));
            let (Some(Lit::Str(comment)), Some(Lit::Int(value))) =
                (comment, literal(&constant.expr))
            else {
                panic!("{path} must be a number, with Perfetto's name for it in its comment");
            };
            let comment = comment.value();
            let names = comment.split('`').skip(1).step_by(2).map(String::from);
            let constant = Constant {
                value: value.base10_parse().unwrap(),
                names: names.collect(),
                is_ours: comment.starts_with(" Not in "),
            };
            assert!(!constant.names.is_empty(), "{path} lacks Perfetto's name");
            all.insert(path, constant);
        }
    }
    let text = fs::read_to_string(checkout().join("format/src/perfetto.rs")).unwrap();
    let mut all = BTreeMap::new();
    collect(&syn::parse_file(&text).unwrap().items, "", &mut all);
    all
}

#[test]
fn every_number_is_the_one_that_perfetto_gives_its_name() {
    let (protocol, constants) = (Protocol::load(), constants());
    assert!(constants.contains_key("packet::TIMESTAMP"));
    for (path, constant) in constants {
        for name in &constant.names {
            if constant.is_ours {
                let is_taken = protocol.numbers_in(name).contains(&constant.value);
                assert!(!is_taken, "{name} now uses the number of {path}");
            } else {
                let number = protocol.0.get(name).map(|entry| entry.0);
                assert_eq!(number, Some(constant.value), "{path} is {name}");
            }
        }
    }
}

/// The calls of `wire.rs`'s methods, each with the path that is its field number.
#[derive(Default)]
struct WireCalls(Vec<(String, String)>);

fn types_for(method: &str) -> &'static [Type] {
    use Type::*;
    match method {
        "number" | "number_if" => &[
            TYPE_BOOL,
            TYPE_ENUM,
            TYPE_INT32,
            TYPE_INT64,
            TYPE_UINT32,
            TYPE_UINT64,
        ],
        "fixed64" => &[TYPE_FIXED64, TYPE_DOUBLE],
        "bytes" => &[TYPE_BYTES, TYPE_STRING],
        "bytes_if" => &[TYPE_BYTES, TYPE_STRING, TYPE_MESSAGE],
        "nested" => &[TYPE_MESSAGE],
        _ => &[],
    }
}

impl Visit<'_> for WireCalls {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let method = call.method.to_string();
        if let Some(field) = call.args.first().filter(|_| !types_for(&method).is_empty()) {
            let Expr::Path(field) = field else {
                panic!("`{method}` must get its field number from a constant of perfetto.rs");
            };
            let segments = field.path.segments.iter().map(|it| it.ident.to_string());
            self.0.push((method, Vec::from_iter(segments).join("::")));
        }
        visit::visit_expr_method_call(self, call);
    }

    /// The decoder matches on `(field number, Value::…)`.
    fn visit_pat_tuple(&mut self, tuple: &syn::PatTuple) {
        if let [syn::Pat::Lit(_), syn::Pat::TupleStruct(value)] = Vec::from_iter(&tuple.elems)[..] {
            let is_field = value.path.segments[0].ident == "Value";
            assert!(!is_field, "match fields by the constants of perfetto.rs");
        }
        visit::visit_pat_tuple(self, tuple);
    }
}

#[test]
fn every_field_is_coded_by_a_listed_number_and_with_its_own_type() {
    let (protocol, constants) = (Protocol::load(), constants());
    let mut calls = WireCalls::default();
    for module in crate::modules::read(&checkout().join("format/src/lib.rs")).values() {
        module.items.iter().for_each(|item| calls.visit_item(item));
    }
    assert!(calls.0.len() > 50, "the methods of wire.rs have changed");
    // `put_interned` is given one of the constants in `interned` as its `table`.
    for (method, field) in calls.0.iter().filter(|call| call.1 != "table") {
        let Some(constant) = constants.get(field) else {
            panic!("`{method}({field}, …)` uses a number that is not in perfetto.rs");
        };
        for name in constant.names.iter().filter(|_| !constant.is_ours) {
            let field_type = protocol.0[name].1.expect("a field, not an enum's value");
            assert!(
                types_for(method).contains(&field_type),
                "{name} is a {field_type:?}, which `{method}` does not code"
            );
        }
    }
}

#[test]
fn the_signature_is_a_packet_with_one_field_that_perfetto_does_not_use() {
    let mut writer = Writer::new(Vec::new());
    writer.write(Event::Process(&Process::default())).unwrap();
    writer.flush().unwrap();
    let packets = perfetto_schema::packets(writer.get_ref());
    let unknown = packets[0].unknown_fields_dyn();
    assert_eq!(Vec::from_iter(unknown.iter().map(|it| it.0)), [1956]);
    assert!(perfetto_schema::field(&*packets[1], "compressed_packets").is_some());
}
