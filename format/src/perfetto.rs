//! The field numbers and values that are used of Perfetto's trace protocol, by message.

pub const TRACE_PACKET: u32 = 1;

pub mod packet {
    pub const CLOCK_SNAPSHOT: u32 = 6;
    pub const TIMESTAMP: u32 = 8;
    pub const SEQUENCE_ID: u32 = 10;
    pub const TRACK_EVENT: u32 = 11;
    pub const INTERNED_DATA: u32 = 12;
    pub const SEQUENCE_FLAGS: u32 = 13;
    pub const COMPRESSED_PACKETS: u32 = 50;
    pub const CLOCK_ID: u32 = 58;
    pub const DEFAULTS: u32 = 59;
    pub const TRACK_DESCRIPTOR: u32 = 60;
    /// Ours, which Perfetto skips: a [`Record`](crate::record::Record).
    pub const RECORD: u32 = 1957;
    /// Ours: the numbers that make a slice a dispatch, a copy or an op.
    pub const SLICE: u32 = 1958;

    pub const FLAG_STATE_CLEARED: u64 = 1;
}

pub mod defaults {
    pub const TRACK_EVENT: u32 = 11;
    pub const TRACK_UUID: u32 = 11;
    pub const CLOCK_ID: u32 = 58;
}

pub mod clock {
    pub const SNAPSHOT_CLOCK: u32 = 1;
    pub const ID: u32 = 1;
    pub const TIMESTAMP: u32 = 2;
    pub const IS_INCREMENTAL: u32 = 3;

    pub const BOOTTIME: u64 = 6;
    /// The first id that is private to a sequence.
    pub const INCREMENTAL: u64 = 64;
}

pub mod track {
    pub const UUID: u32 = 1;
    pub const NAME: u32 = 2;
    pub const PROCESS: u32 = 3;
    pub const THREAD: u32 = 4;
    pub const PARENT_UUID: u32 = 5;

    pub const PID: u32 = 1;
    pub const TID: u32 = 2;
    pub const THREAD_NAME: u32 = 5;
    pub const PROCESS_NAME: u32 = 6;
}

pub mod event {
    pub const CATEGORY_IID: u32 = 3;
    pub const ANNOTATION: u32 = 4;
    pub const TYPE: u32 = 9;
    pub const NAME_IID: u32 = 10;
    pub const TRACK_UUID: u32 = 11;
    pub const NAME: u32 = 23;
    pub const FLOW_ID: u32 = 47;
    pub const TERMINATING_FLOW_ID: u32 = 48;

    pub const TYPE_BEGIN: u64 = 1;
    pub const TYPE_END: u64 = 2;
    pub const TYPE_INSTANT: u64 = 3;
}

pub mod annotation {
    pub const NAME_IID: u32 = 1;
    pub const UINT: u32 = 3;
    pub const STRING: u32 = 6;
    pub const NAME: u32 = 10;
    pub const STRING_IID: u32 = 17;
}

pub mod interned {
    pub const CATEGORIES: u32 = 1;
    pub const EVENT_NAMES: u32 = 2;
    pub const ANNOTATION_NAMES: u32 = 3;
    pub const ANNOTATION_STRINGS: u32 = 29;

    pub const IID: u32 = 1;
    pub const TEXT: u32 = 2;
}
