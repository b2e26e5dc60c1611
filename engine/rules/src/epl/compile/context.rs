//! Checks `create context`.

use weir_core::{
    event::Type,
    expr::{Ast, Node},
};

use super::{
    Compiler,
    catalog::{Column, Property},
    each, name_tree, sound,
};
use crate::epl::{
    plan::{Boundary, Context, Division, Level, Realm, Statement},
    syntax::{self, BoundarySyntax, From, Item, LevelSyntax, Named, Origin, Query, StreamSyntax},
};

/// How many partitions `preallocate` may open.
const MOST_PREALLOCATED: i64 = 65_536;

impl Compiler {
    pub(super) fn context(&mut self, (name, range): &Named, syntax: &[LevelSyntax]) -> Option<()> {
        if self.catalog().plan.contexts.iter().any(|context| context.name == *name) {
            return self.refuse(range, format!("there is a context `{name}` already"), "");
        }
        let number = self.catalog().plan.contexts.len();
        let context = Context {
            name: name.clone(),
            levels: Vec::new(),
            property_names: Vec::new(),
            realm: Realm::default(),
            routes: Vec::new(),
        };
        self.catalog().plan.contexts.push(context);
        self.catalog().properties.push(Vec::new());
        self.catalog().context = Some(number);
        self.catalog().is_defining = true;
        let levels = each(syntax, |level| self.level(level));
        let mut catalog = self.catalog();
        if levels.is_none() {
            // Its statements would only repeat the error.
            catalog.plan.contexts[number].name.clear();
        }
        catalog.plan.contexts[number].property_names =
            catalog.properties[number].iter().map(|one| one.column.field.name.clone()).collect();
        catalog.plan.contexts[number].levels = levels?;
        Some(())
    }

    /// Adds properties to the context that is being created, and says how many it then has.
    fn add_properties(&mut self, level: &LevelSyntax, columns: impl IntoIterator<Item = Column>) -> usize {
        let mut catalog = self.catalog();
        let Some(properties) = catalog.properties.last_mut() else { return 0 };
        properties.extend(columns.into_iter().map(|column| Property { level: level.name.0.clone(), column }));
        properties.len()
    }

    fn level(&mut self, level: &LevelSyntax) -> Option<Level> {
        let fixed = [("id", Type::Int), ("startTime", Type::Int), ("endTime", Type::Int), ("label", Type::String)];
        self.add_properties(level, fixed.map(|(name, ty)| Column::plain(name, ty)));
        let division = match &level.division {
            syntax::Division::Keyed { keys, starts } => self.keyed(level, keys, starts)?,
            syntax::Division::Hashed { hashes, granularity, preallocates } => {
                let count = self.count(granularity, 1)?;
                if *preallocates && count > MOST_PREALLOCATED {
                    return self.refuse(
                        &granularity.range,
                        format!("at most {MOST_PREALLOCATED} partitions can be preallocated"),
                        "",
                    );
                }
                let hashes = each(hashes, |(hash, stream)| {
                    Some(self.selector(level, stream, vec![partition_of(hash, count)])?.0)
                })?;
                Division::Hashed { hashes, preallocated: if *preallocates { count } else { 0 } }
            }
            syntax::Division::Categories { groups, stream } => {
                let holds = |condition: &Ast| {
                    Ast::template("condition and true", &[("condition", condition)], &condition.range)
                };
                let (conditions, _) =
                    self.selector(level, stream, groups.iter().map(|(condition, _)| holds(condition)).collect())?;
                Division::Categories {
                    conditions: Box::new(conditions),
                    labels: groups.iter().map(|(_, label)| label.0.clone()).collect(),
                }
            }
            syntax::Division::Timed { starts_now, start, overlaps, distinct } => {
                let is_inclusive = matches!(start, Some(BoundarySyntax::Event { is_inclusive: true, .. }));
                if let Some(key) = distinct.first().filter(|_| !matches!(start, Some(BoundarySyntax::Event { .. }))) {
                    return self.refuse(&key.range, "`distinct` is for partitions that events initiate", "");
                }
                let (start, tags) = sound(start.as_ref().map(|start| self.boundary(level, start, distinct)))?.unzip();
                Division::Timed {
                    starts_now: *starts_now,
                    start,
                    overlaps: *overlaps,
                    tags: tags.unwrap_or_default(),
                    is_inclusive,
                }
            }
        };
        if let Some(BoundarySyntax::After(length)) = &level.end
            && !length.any(|part| part.as_name().is_some())
        {
            self.period(length)?;
        }
        let end = sound(level.end.as_ref().map(|end| self.boundary(level, end, &[])))?.map(|(end, _)| end);
        Some(Level { division, end, properties_end: self.add_properties(level, []) })
    }

    fn keyed(
        &mut self,
        level: &LevelSyntax,
        keys: &[(Vec<Ast>, StreamSyntax)],
        starts: &[StreamSyntax],
    ) -> Option<Division> {
        let selectors = each(keys, |(keys, stream)| self.selector(level, stream, keys.clone()))?;
        let types = |columns: &[Column]| columns.iter().map(|column| column.field.ty).collect::<Vec<_>>();
        if let Some(place) = selectors.iter().position(|(_, columns)| types(columns) != types(&selectors[0].1)) {
            return self.refuse(
                &keys[place].1.range,
                "this stream's keys must be as many as the first one's, and of the same types",
                "",
            );
        }
        self.add_properties(
            level,
            (1..).zip(types(&selectors[0].1)).map(|(number, ty)| Column::plain(format!("key{number}"), ty)),
        );
        let is_initiated = !starts.is_empty();
        let named = keys.iter().map(|(_, stream)| stream).filter(|stream| stream.alias.is_some() && !is_initiated);
        let starts = each(starts.iter().chain(named), |stream| {
            let (name, range) = stream.qualifier().unwrap_or_default();
            let (statement, mut columns) = self.selector(level, stream, vec![name_tree(&name, &range)])?;
            if !selectors.iter().any(|(selector, _)| selector.feeds[0].streams().eq(statement.feeds[0].streams())) {
                return self.refuse(&stream.range, "this stream has no key", "list it in `partition by` too");
            }
            columns[0].field.name = name;
            self.add_properties(level, columns);
            Some(statement)
        })?;
        Some(Division::Keyed {
            keys: selectors.into_iter().map(|(statement, _)| statement).collect(),
            starts,
            is_initiated,
        })
    }

    fn selecting(
        &mut self,
        level: &LevelSyntax,
        stream: &StreamSyntax,
        values: Vec<Ast>,
    ) -> Option<(Statement, Vec<Column>)> {
        if !stream.windows.is_empty() || stream.recognize.is_some() || !stream.contained.is_empty() {
            return self.refuse(&stream.range, "a context takes only a filter here", "");
        }
        let item = |(number, value): (usize, Ast)| Item::Value(value, Some((number.to_string(), stream.range.clone())));
        let query = Query {
            items: values.into_iter().enumerate().map(item).collect(),
            ..Query::of(From::only(stream.clone()))
        };
        let (mut statement, columns) = self.statement(&query, &level.name.0, false)?;
        if statement.select.shape != crate::epl::plan::Aggregation::Plain {
            return self.refuse(&stream.range, "a context cannot aggregate", "");
        }
        statement.feeds[0].window = None;
        Some((statement, columns))
    }

    /// A statement without state that works out values from the events of one stream.
    fn selector(
        &mut self,
        level: &LevelSyntax,
        stream: &StreamSyntax,
        values: Vec<Ast>,
    ) -> Option<(Statement, Vec<Column>)> {
        if matches!(stream.origin, Origin::Pattern { .. }) || self.store_kind(stream).is_some() {
            return self.refuse(
                &stream.range,
                "only the events of a plain stream can be partitioned",
                "insert these into a stream",
            );
        }
        self.selecting(level, stream, values)
    }

    /// With the boundary come the streams of the events that it names, which are added to the properties.
    fn boundary(
        &mut self,
        level: &LevelSyntax,
        syntax: &BoundarySyntax,
        distinct: &[Ast],
    ) -> Option<(Boundary, Vec<usize>)> {
        let stream = match syntax {
            BoundarySyntax::At(calendars) => return Some((Boundary::At(calendars.clone()), Vec::new())),
            BoundarySyntax::After(length) => {
                let mut names = self.names();
                let length = self.checker.duration(length, &mut names.of_nothing())?;
                return Some((
                    Boundary::After(Box::new(names.into_statement(&level.name.0, vec![length]))),
                    Vec::new(),
                ));
            }
            BoundarySyntax::Event { stream, .. } => stream,
        };
        let tags: indexmap::IndexSet<String> = match &stream.origin {
            Origin::Pattern { syntax, .. } => {
                syntax.events().into_iter().filter_map(|event| event.tag.clone()).collect()
            }
            Origin::Stream { .. } => stream.alias.iter().map(|(alias, _)| alias.clone()).collect(),
        };
        let values = tags.iter().map(|tag| name_tree(tag, &stream.range)).chain(distinct.iter().cloned()).collect();
        let (statement, mut columns) = self.selecting(level, stream, values)?;
        columns.truncate(tags.len());
        columns.iter_mut().zip(tags).for_each(|(column, tag)| column.field.name = tag);
        let Some(streams) = columns.iter().map(|column| column.record).collect() else {
            return self.refuse(
                &stream.range,
                "this event's name is also that of one of its fields",
                "give it another",
            );
        };
        self.add_properties(level, columns);
        Some((Boundary::Row(Box::new(statement)), streams))
    }
}

/// The number of the partition that a hash leads to, of `count`.
fn partition_of(hash: &Ast, count: i64) -> Ast {
    let range = &hash.range;
    let code = match &hash.node {
        Node::Call(call) if call.name == "consistent_hash_crc32" => {
            let texts = call.args.iter().map(|value| value.clone().cast(Type::String, false)).collect();
            Ast::call("crc32", vec![Ast::call("concat", texts, range)], range)
        }
        // As for a Java list, each further value is added to 31 times the hash so far, in 32 bits.
        Node::Call(call) if call.name == "hash_code" => {
            call.args.iter().fold(Ast::literal(0, range), |before, value| {
                let text = "((before * 31 + Items.hashcode(value) + 2147483648) & 4294967295) - 2147483648";
                Ast::template(text, &[("before", &before), ("value", value)], range)
            })
        }
        _ => hash.clone().cast(Type::Int, false),
    };
    Ast::template("abs(coalesce(code, 0)) % count", &[("code", &code), ("count", &Ast::literal(count, range))], range)
}
