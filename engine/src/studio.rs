//! What only Weir's own studio and command line need. It is no part of the API, and may change in any release.

pub use weir_core::{
    event::time::parse_wall_duration as parse_duration,
    expr::readable,
    expression,
    fault::{harmless, is_command},
};
pub use weir_formats::{Inspection, TimeRange, glance_at, inspect};
#[cfg(feature = "network")]
pub use weir_io::connectors::{Response, serve_pages};
pub use weir_node::{
    DashboardItem, LatestEvents,
    chart::{Chart, ChartHover, ChartMark, ChartView, Drawing},
    setting::{parse_size, zone_names},
};
pub use weir_rules::{PatternEvent, PatternStart, PatternStep, PatternSteps, describe_pattern};

pub use crate::{
    debug::{Bucket, Effect, NodeEdit, SettingEdit, Stopped, Timeline, Verb},
    document::Document,
    export::{Bundle, FlinkExport, FlinkReason, FlinkStatus, FlinkVerdict},
    journal::RECORDED_PIPELINE,
    kinds::find_kind,
    layout::{COLUMN, HEAD_HEIGHT, MAIN_PORT_Y, NODE_WIDTH, PORT_ROW, columns, row_y},
    plan::{Disclosure, Recorded, SinkEffect},
    service::{NodeContents, StateContents},
    suite::{Changes, Difference, Excerpt, Tally},
};
