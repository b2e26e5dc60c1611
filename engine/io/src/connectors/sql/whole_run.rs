//! The one transaction in which a finite run writes to a database of PostgreSQL, so that a run that fails leaves no rows.
//!
//! All its sinks for that database share it, since they could otherwise wait for one another's locks until the end. What
//! it has written is also kept in a temporary file, from which it is written again if the connection breaks.

use std::{
    fs::File,
    io::{self, BufReader, Seek, SeekFrom, Write},
};

use postgres::{Client, types::Type};
use weir_core::disk::frames::Format;

use super::{
    Database,
    database::STATEMENT_LIMIT,
    insert::{Insert, execute},
};
use crate::connectors::sending::Failure;

const FORMAT: Format = Format { magic: b"weir inserts", version: 2 };

/// A row in the table of progress that is part of the transaction, and so tells whether a commit went through.
#[derive(Clone)]
pub struct Receipt {
    pub table: String,
    pub stream: String,
}

#[derive(Default)]
pub struct WholeRun {
    /// `None` until the transaction has begun, and again if it was lost.
    client: Option<Client>,
    /// `None` until there is something to commit.
    receipt: Option<Receipt>,
    /// The file, and the number of batches in it.
    written: Option<(File, u64)>,
    is_rolled_back: bool,
}

fn unkept(error: io::Error) -> Failure {
    Failure::Fatal(format!("cannot keep the rows of this run in a temporary file: {error}"))
}

/// For a failure that no one event can be set aside for.
fn of_all(failure: Failure) -> Failure {
    match failure {
        Failure::Refused(why, _) => Failure::Fatal(why),
        other => other,
    }
}

impl WholeRun {
    /// The connection, with all batches so far written in its transaction. `None` if that was committed after all.
    fn take_client(&mut self, database: &Database, receipt: &Receipt) -> Result<Option<Client>, Failure> {
        if self.is_rolled_back {
            return Err(Failure::Fatal(format!("nothing is stored in {}, since another sink failed", database.shown)));
        }
        if let Some(client) = self.client.take() {
            return Ok(Some(client));
        }
        let failure = |error| of_all(database.failure(error, 1));
        let Receipt { table, stream } = self.receipt.get_or_insert_with(|| receipt.clone());
        let mut client = database.connect()?;
        // A constraint that waited for the commit could not say which event broke it.
        client.batch_execute(&format!("begin; {STATEMENT_LIMIT}; set constraints all immediate")).map_err(failure)?;
        // This waits for an earlier connection whose commit is still under way.
        let insert = format!("insert into {table} values ($1, 0) on conflict do nothing");
        if client.execute_typed(&insert, &[(&*stream, Type::TEXT)]).map_err(failure)? == 0 {
            client.batch_execute("rollback").map_err(failure)?;
            self.tidy_up(&mut client);
            return Ok(None);
        }
        if let Some((file, batches)) = &mut self.written {
            file.rewind().map_err(unkept)?;
            let mut file = BufReader::new(file);
            for _ in 0..*batches {
                let inserts: Vec<Insert> =
                    FORMAT.decode(&mut file, |_, body| postcard::from_bytes(body)).map_err(unkept)?;
                execute(&mut client, inserts.iter().map(Ok), failure)?;
            }
        }
        Ok(Some(client))
    }

    /// Writes all of a batch of `count` events, or none of it.
    pub fn write(
        &mut self,
        database: &Database,
        receipt: &Receipt,
        inserts: &[Insert],
        count: usize,
    ) -> Result<(), Failure> {
        let failure = |error| database.failure(error, count);
        let client = self.take_client(database, receipt)?;
        let mut client = client.ok_or_else(|| Failure::Fatal(format!("{} has this run already", receipt.table)))?;
        client.batch_execute("savepoint batch").map_err(failure)?;
        let written = execute(&mut client, inserts.iter().map(Ok), failure);
        match written {
            Ok(()) => {
                client.batch_execute("release batch").map_err(failure)?;
                self.keep(inserts).map_err(unkept)?;
            }
            Err(Failure::Refused(..)) => client.batch_execute("rollback to batch; release batch").map_err(failure)?,
            Err(_) => return written,
        }
        self.client = Some(client);
        written
    }

    /// Does work on another connection while no transaction is open, since a pooler may have only the one to give.
    ///
    /// A sink that has begun ahead of the others thus writes its first rows again.
    pub fn make_way<T>(&mut self, work: impl FnOnce() -> T) -> T {
        if let Some(mut client) = self.client.take() {
            // A connection that has broken has lost its transaction anyway.
            _ = client.batch_execute("rollback");
        }
        work()
    }

    fn keep(&mut self, inserts: &[Insert]) -> io::Result<()> {
        let (file, batches) = match &mut self.written {
            Some(written) => written,
            None => self.written.insert((tempfile::tempfile()?, 0)),
        };
        file.seek(SeekFrom::End(0))?;
        file.write_all(&FORMAT.encode(&inserts)?)?;
        *batches += 1;
        Ok(())
    }

    pub fn commit(&mut self, database: &Database) -> Result<(), Failure> {
        let Some(receipt) = self.receipt.clone() else { return Ok(()) };
        if let Some(mut client) = self.take_client(database, &receipt)? {
            client.batch_execute("commit").map_err(|error| of_all(database.failure(error, 1)))?;
            self.tidy_up(&mut client);
        }
        Ok(())
    }

    fn tidy_up(&mut self, client: &mut Client) {
        self.written = None;
        if let Some(receipt) = self.receipt.take() {
            receipt.delete(client);
        }
    }

    pub fn roll_back(&mut self) {
        self.is_rolled_back = true;
        self.client = None;
    }
}

impl Receipt {
    pub fn delete(&self, client: &mut Client) {
        // A row that stays only takes room.
        _ = client
            .execute_typed(&format!("delete from {} where stream = $1", self.table), &[(&self.stream, Type::TEXT)]);
    }
}
