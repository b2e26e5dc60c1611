//! Kinds that select, reshape, combine and summarise events.

mod decide;
mod dedup;
mod explode;
mod filter;
mod join;
mod keys;
mod later;
mod learning;
mod map;
mod most_likely;
mod parse;
mod pipeline;
mod route;
mod sample;
mod state;
mod table;
mod template;
mod throttle;
mod top;
mod window;

pub use dedup::Dedup;
pub use filter::Filter;
pub use join::Join;
pub use learning::kinds as learning_kinds;
pub use map::Map;
pub use parse::{Parse, grok};
pub use route::Route;
pub use sample::Sample;
pub use state::State;
pub use table::{Aggregate, Changelog, Distinct, Final, Latest, Over, Rank, Set, kinds as table_kinds};
pub use template::drain;
pub use throttle::Throttle;
pub use top::{Top, parse_order};
pub use window::Window;

use weir_node::NodeKind;

pub fn kinds() -> Vec<NodeKind> {
    vec![
        NodeKind::of::<filter::Filter>(),
        NodeKind::of::<map::Map>(),
        NodeKind::of::<route::Route>(),
        NodeKind::of::<parse::Parse>(),
        NodeKind::of::<explode::Explode>(),
        NodeKind::of::<sample::Sample>(),
        NodeKind::of::<state::State>(),
        NodeKind::of::<pipeline::SubPipeline>(),
        NodeKind::of::<dedup::Dedup>(),
        NodeKind::of::<window::Window>(),
        NodeKind::of::<join::Join>(),
        NodeKind::of::<top::Top>(),
        NodeKind::of::<throttle::Throttle>(),
        NodeKind::of::<later::Retime>(),
        NodeKind::of::<later::Delay>(),
        NodeKind::of::<most_likely::MostLikely>(),
        NodeKind::of::<decide::Decide>(),
        NodeKind::of::<template::Templates>(),
    ]
}
