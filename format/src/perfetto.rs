//! The field numbers and values that are used of Perfetto's trace protocol, by message.
//!
//! The first line of each comment gives Perfetto's name for the number, or says where Perfetto
//! must not use it. A test reads these lines and holds each number against Perfetto's descriptors.

/// `Trace.packet`
pub const TRACE_PACKET: u32 = 1;

pub mod packet {
    /// `TracePacket.clock_snapshot`
    pub const CLOCK_SNAPSHOT: u32 = 6;
    /// `TracePacket.timestamp`
    pub const TIMESTAMP: u32 = 8;
    /// `TracePacket.trusted_packet_sequence_id`
    pub const SEQUENCE_ID: u32 = 10;
    /// `TracePacket.track_event`
    pub const TRACK_EVENT: u32 = 11;
    /// `TracePacket.interned_data`
    pub const INTERNED_DATA: u32 = 12;
    /// `TracePacket.sequence_flags`
    pub const SEQUENCE_FLAGS: u32 = 13;
    /// `TracePacket.compressed_packets`
    pub const COMPRESSED_PACKETS: u32 = 50;
    /// `TracePacket.timestamp_clock_id`
    pub const CLOCK_ID: u32 = 58;
    /// `TracePacket.trace_packet_defaults`
    pub const DEFAULTS: u32 = 59;
    /// `TracePacket.track_descriptor`
    pub const TRACK_DESCRIPTOR: u32 = 60;
    /// `TracePacket.perf_sample`
    pub const PERF_SAMPLE: u32 = 66;
    /// Not in `TracePacket`
    ///
    /// Ours, which Perfetto skips: a [`Record`](crate::record::Record).
    pub const RECORD: u32 = 1957;
    /// Not in `TracePacket`
    ///
    /// Ours: the numbers that make a slice a dispatch, a copy or an op.
    pub const SLICE: u32 = 1958;
    /// Not in `TracePacket`
    ///
    /// Ours: the times of the calls that launched a chunk's dispatches and copies.
    pub const LAUNCH_CALLS: u32 = 1959;
    /// Not in `TracePacket`
    ///
    /// Ours, and empty: it makes a slice a call of HIP.
    pub const HIP_CALL: u32 = 1960;

    /// `TracePacket.SequenceFlags.SEQ_INCREMENTAL_STATE_CLEARED`
    pub const FLAG_STATE_CLEARED: u64 = 1;
}

pub mod defaults {
    /// `TracePacketDefaults.track_event_defaults`
    pub const TRACK_EVENT: u32 = 11;
    /// `TrackEventDefaults.track_uuid`
    pub const TRACK_UUID: u32 = 11;
    /// `TracePacketDefaults.timestamp_clock_id`
    pub const CLOCK_ID: u32 = 58;
}

pub mod clock {
    /// `ClockSnapshot.clocks`
    pub const SNAPSHOT_CLOCK: u32 = 1;
    /// `ClockSnapshot.Clock.clock_id`
    pub const ID: u32 = 1;
    /// `ClockSnapshot.Clock.timestamp`
    pub const TIMESTAMP: u32 = 2;
    /// `ClockSnapshot.Clock.is_incremental`
    pub const IS_INCREMENTAL: u32 = 3;

    /// `ClockSnapshot.Clock.BuiltinClocks.BOOTTIME`
    pub const BOOTTIME: u64 = 6;
    /// Not in `ClockSnapshot.Clock.BuiltinClocks`
    ///
    /// The first id that is private to a sequence.
    pub const INCREMENTAL: u64 = 64;
}

pub mod track {
    /// `TrackDescriptor.uuid`
    pub const UUID: u32 = 1;
    /// `TrackDescriptor.name`
    pub const NAME: u32 = 2;
    /// `TrackDescriptor.process`
    pub const PROCESS: u32 = 3;
    /// `TrackDescriptor.thread`
    pub const THREAD: u32 = 4;
    /// `TrackDescriptor.parent_uuid`
    pub const PARENT_UUID: u32 = 5;
    /// `TrackDescriptor.counter`
    pub const COUNTER: u32 = 8;
    /// `CounterDescriptor.unit_name`
    pub const UNIT_NAME: u32 = 6;

    /// `ProcessDescriptor.pid`, `ThreadDescriptor.pid`
    pub const PID: u32 = 1;
    /// `ThreadDescriptor.tid`
    pub const TID: u32 = 2;
    /// `ThreadDescriptor.thread_name`
    pub const THREAD_NAME: u32 = 5;
    /// `ProcessDescriptor.process_name`
    pub const PROCESS_NAME: u32 = 6;
}

pub mod event {
    /// `TrackEvent.category_iids`
    pub const CATEGORY_IID: u32 = 3;
    /// `TrackEvent.debug_annotations`
    pub const ANNOTATION: u32 = 4;
    /// `TrackEvent.type`
    pub const TYPE: u32 = 9;
    /// `TrackEvent.name_iid`
    pub const NAME_IID: u32 = 10;
    /// `TrackEvent.track_uuid`
    pub const TRACK_UUID: u32 = 11;
    /// `TrackEvent.name`
    pub const NAME: u32 = 23;
    /// `TrackEvent.double_counter_value`
    pub const COUNTER_VALUE: u32 = 44;
    /// `TrackEvent.flow_ids`
    pub const FLOW_ID: u32 = 47;
    /// `TrackEvent.terminating_flow_ids`
    pub const TERMINATING_FLOW_ID: u32 = 48;

    /// `TrackEvent.Type.TYPE_SLICE_BEGIN`
    pub const TYPE_BEGIN: u64 = 1;
    /// `TrackEvent.Type.TYPE_SLICE_END`
    pub const TYPE_END: u64 = 2;
    /// `TrackEvent.Type.TYPE_INSTANT`
    pub const TYPE_INSTANT: u64 = 3;
    /// `TrackEvent.Type.TYPE_COUNTER`
    pub const TYPE_COUNTER: u64 = 4;
}

pub mod annotation {
    /// `DebugAnnotation.name_iid`
    pub const NAME_IID: u32 = 1;
    /// `DebugAnnotation.uint_value`
    pub const UINT: u32 = 3;
    /// `DebugAnnotation.string_value`
    pub const STRING: u32 = 6;
    /// `DebugAnnotation.name`
    pub const NAME: u32 = 10;
    /// `DebugAnnotation.string_value_iid`
    pub const STRING_IID: u32 = 17;
}

pub mod profile {
    /// `Mapping.iid`, `Frame.iid`, `Callstack.iid`
    pub const IID: u32 = 1;
    /// `Mapping.path_string_ids`
    pub const MAPPING_PATH_IID: u32 = 7;
    /// `Frame.function_name_id`
    pub const FUNCTION_NAME_IID: u32 = 2;
    /// `Frame.mapping_id`
    pub const MAPPING_IID: u32 = 3;
    /// `Callstack.frame_ids`
    pub const FRAME_IID: u32 = 2;

    /// `PerfSample.pid`
    pub const PID: u32 = 2;
    /// `PerfSample.tid`
    pub const TID: u32 = 3;
    /// `PerfSample.callstack_iid`
    pub const CALLSTACK_IID: u32 = 4;
    /// `PerfSample.cpu_mode`
    pub const CPU_MODE: u32 = 5;

    /// `Profiling.CpuMode.MODE_USER`
    pub const MODE_USER: u64 = 2;
}

pub mod interned {
    /// `InternedData.event_categories`
    pub const CATEGORIES: u32 = 1;
    /// `InternedData.event_names`
    pub const EVENT_NAMES: u32 = 2;
    /// `InternedData.debug_annotation_names`
    pub const ANNOTATION_NAMES: u32 = 3;
    /// `InternedData.function_names`
    pub const FUNCTION_NAMES: u32 = 5;
    /// `InternedData.frames`
    pub const FRAMES: u32 = 6;
    /// `InternedData.callstacks`
    pub const CALLSTACKS: u32 = 7;
    /// `InternedData.mapping_paths`
    pub const MAPPING_PATHS: u32 = 17;
    /// `InternedData.mappings`
    pub const MAPPINGS: u32 = 19;
    /// `InternedData.debug_annotation_string_values`
    pub const ANNOTATION_STRINGS: u32 = 29;

    /// `EventCategory.iid`, `EventName.iid`, `DebugAnnotationName.iid`, `InternedString.iid`
    pub const IID: u32 = 1;
    /// `EventCategory.name`, `EventName.name`, `DebugAnnotationName.name`, `InternedString.str`
    pub const TEXT: u32 = 2;
}
