//! The commands of `weir debug`.

use weir_engine::{Breakpoint, Happening, Move, PortName, Target, parse_time};

pub const HELP: &str = "\
step, s               to the next thing that any node does
next, n               to the next source event
firing, f             to the next firing of a rule
continue, c           to the next breakpoint
back, b [next|firing|continue]
                      the same, backwards
seek TIME             to an event time
restart               to the start
break WHERE [key KEY] [hit N] [if CONDITION]
                      WHERE is NODE, `after NODE`, NODE.PORT, `NODE -> NODE`, `trouble`, `at TIME`,
                      or NODE and one of: starts advances fires kills expires closes drops
breakpoints           list them
delete N              remove one
watch EXPRESSION      show its value at every stop
unwatch N             stop showing one
nodes                 each node's counts
state NODE            what a node holds
events NODE[.PORT]    its latest events
why                   what the current event was made from
follow [LINE]         what became of the current event, or of a source line
misses NODE [KEY]     a node's nearest misses; `*` asks every node
quit, q
";

#[derive(Debug, PartialEq)]
pub enum Command {
    Go(Move),
    Seek(i64),
    Restart,
    Break(Breakpoint),
    Breakpoints,
    Delete(usize),
    Watch(String),
    Unwatch(usize),
    Nodes,
    State(String),
    Events(PortName),
    Why,
    Follow(Option<u64>),
    Misses(String, Option<String>),
    Help,
    Quit,
}

fn first_word(text: &str) -> (&str, &str) {
    text.trim().split_once(char::is_whitespace).map_or((text.trim(), ""), |(word, rest)| (word, rest.trim()))
}

fn number<T: std::str::FromStr>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|_| format!("expected a number, not `{text}`"))
}

pub fn parse(line: &str) -> Result<Command, String> {
    Ok(match first_word(line) {
        ("step" | "s", "") => Command::Go(Move::NextNode),
        ("next" | "n", "") => Command::Go(Move::NextEvent),
        ("firing" | "f", "") => Command::Go(Move::NextFiring),
        ("continue" | "c", "") => Command::Go(Move::Continue),
        ("back" | "b", "" | "step" | "s") => Command::Go(Move::PreviousNode),
        ("back" | "b", "next" | "n") => Command::Go(Move::PreviousEvent),
        ("back" | "b", "firing" | "f") => Command::Go(Move::PreviousFiring),
        ("back" | "b", "continue" | "c") => Command::Go(Move::ContinueBackwards),
        ("restart", "") => Command::Restart,
        ("breakpoints", "") => Command::Breakpoints,
        ("nodes", "") => Command::Nodes,
        ("why", "") => Command::Why,
        ("follow", "") => Command::Follow(None),
        ("help" | "?", _) => Command::Help,
        ("quit" | "q" | "exit", "") => Command::Quit,
        (word @ ("seek" | "break" | "delete" | "watch" | "unwatch" | "state" | "events" | "misses"), "") => {
            return Err(format!("`{word}` needs more; see `help`"));
        }
        ("seek", time) => Command::Seek(parse_time(time)?),
        ("break", place) => Command::Break(breakpoint(place)?),
        ("delete", index) => Command::Delete(number(index)?),
        ("watch", expression) => Command::Watch(expression.to_owned()),
        ("unwatch", index) => Command::Unwatch(number(index)?),
        ("state", node) => Command::State(node.to_owned()),
        ("events", port) => Command::Events(port.into()),
        ("follow", line) => Command::Follow(Some(number(line)?)),
        ("misses", rest) => {
            let (node, key) = first_word(rest);
            Command::Misses(node.to_owned(), Some(key.to_owned()).filter(|key| !key.is_empty()))
        }
        _ => return Err(format!("`{}` is not a command; see `help`", line.trim())),
    })
}

fn breakpoint(text: &str) -> Result<Breakpoint, String> {
    let (text, condition) = text.split_once(" if ").map_or((text, None), |(text, condition)| (text, Some(condition)));
    let (text, hit) = text.split_once(" hit ").map_or((text, None), |(text, hit)| (text, Some(hit)));
    let (text, key) = text.split_once(" key ").map_or((text, None), |(text, key)| (text, Some(key)));
    let leaving = |port: &str| {
        let PortName { node, port } = port.into();
        Target::Port { node, port }
    };
    let happening = |node: &str, what| Target::Happening { node: node.to_owned(), what };
    let target = match first_word(text) {
        ("trouble", "") => Target::Trouble,
        (port, "") if port.contains('.') => leaving(port),
        (node, "") => Target::Node(node.to_owned()),
        ("at", time) => Target::Time(parse_time(time)?),
        ("after", port) | (port, "fires") => leaving(port),
        (node, "starts") => happening(node, Happening::MatchStarted),
        (node, "advances") => happening(node, Happening::MatchAdvanced),
        (node, "kills") => happening(node, Happening::MatchKilled),
        (node, "expires") => happening(node, Happening::MatchExpired),
        (node, "closes") => happening(node, Happening::WindowClosed),
        (node, "drops") => happening(node, Happening::Dropped),
        (from, rest) if let Some(to) = rest.strip_prefix("->") => {
            let PortName { node, port } = from.into();
            Target::Wire { node, port, to: to.trim().to_owned() }
        }
        _ => return Err(format!("`{text}` is not a place to break; see `help`")),
    };
    let mut breakpoint = Breakpoint::on(target);
    breakpoint.condition = condition.map(str::to_owned);
    breakpoint.key = key.map(|key| key.trim().to_owned());
    breakpoint.hit = hit.map(number).transpose()?;
    Ok(breakpoint)
}
