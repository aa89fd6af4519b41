//! A GPU's clock, power and temperature as Perfetto's counter tracks.

use crate::event::Sensors;
use crate::perfetto::{TRACE_PACKET, event, packet, track};
use crate::sequence::BitSet;
use crate::wire::Encode;

/// It keeps the uuids of these tracks apart from those of sequences.
const SENSOR_UUID_BIT: u64 = 1 << 62;

/// The tracks of one process that have been described. A track that is described again keeps its
/// uuid, so that it runs on through the stretches of a flight recorder.
#[derive(Default)]
pub struct SensorTracks(BitSet);

impl SensorTracks {
    pub fn show(&mut self, out: &mut Vec<u8>, process_id: u64, ordinal: u32, sensors: &Sensors) {
        let whole = |thousandths: f64| thousandths / 1e3;
        let watts = sensors.power_milliwatts.map(f64::from).map(whole);
        let celsius = sensors.temperature_millicelsius.map(f64::from).map(whole);
        let readings = [
            ("clock", "MHz", sensors.clock_mhz.map(f64::from)),
            ("power", "W", watts),
            ("temperature", "°C", celsius),
        ];
        for (number, (name, unit, value)) in (3 * sensors.gpu..).zip(readings) {
            let Some(value) = value else { continue };
            let uuid = SENSOR_UUID_BIT | process_id << 32 | u64::from(number);
            if self.0.insert(number) {
                out.nested(TRACE_PACKET, |out| {
                    out.number(packet::SEQUENCE_ID, process_id);
                    out.nested(packet::TRACK_DESCRIPTOR, |out| {
                        out.number(track::UUID, uuid);
                        out.number(track::PARENT_UUID, process_id);
                        out.bytes(track::NAME, format!("GPU {ordinal} {name}").as_bytes());
                        out.nested(track::COUNTER, |out| {
                            out.bytes(track::UNIT_NAME, unit.as_bytes())
                        });
                    });
                });
            }
            out.nested(TRACE_PACKET, |out| {
                out.number(packet::SEQUENCE_ID, process_id);
                out.number(packet::TIMESTAMP, sensors.time_ns);
                out.nested(packet::TRACK_EVENT, |out| {
                    out.number(event::TYPE, event::TYPE_COUNTER);
                    out.number(event::TRACK_UUID, uuid);
                    out.fixed64(event::COUNTER_VALUE, value.to_bits());
                });
            });
        }
    }
}
