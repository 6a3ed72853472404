//! Output of `aws logs filter-log-events`, and the sums that a snapshot holds in its place.

use std::io::Read;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::{mem, panic, thread};

use jiff::Timestamp;

use crate::inventory::{Inventory, LastChanges};
use crate::logins::{self, Event, Logins, MAX_PRINCIPALS, Tally};
use crate::syntax::{Answers, Document, InputError, list};
use crate::text;

const EVENTS: &str = "events";
/// How much text the reader hands over at a time.
const BATCH_BYTES: usize = 1 << 18;

/// Whether a file that begins so holds log events, and can be read without holding it whole.
pub fn is_log_file(head: &[u8]) -> bool {
    list::opens_with_key(head, &[EVENTS, "searchedLogStreams"])
}

#[derive(Debug, Default)]
pub(super) struct LogDocuments {
    tally: Tally,
    /// The first file that had events.
    file: Option<String>,
    sums: Answers<(), Logins>,
}

impl LogDocuments {
    pub fn since(since: Option<Timestamp>) -> Self {
        Self { tally: Tally::since(since), ..Self::default() }
    }

    pub fn read(&mut self, document: &Document) -> Result<bool, InputError> {
        if document.kind() == Some(logins::KIND) {
            self.sums.insert((), document.field("logins")?, document, "the sum of logins")?;
            return Ok(true);
        }
        let Ok(events) = document.field::<Vec<Event>>(EVENTS) else { return Ok(false) };
        let mut is_log = events.is_empty();
        for event in &events {
            is_log |= self.add(&document.file, event)?;
        }
        Ok(self.note(&document.file, is_log))
    }

    /// Says whether the events were a log's. Summing takes as long as reading, so each has a thread.
    pub fn read_stream(&mut self, file: &str, source: impl Read) -> Result<bool, InputError> {
        let (sender, batches) = sync_channel(2);
        thread::scope(|scope| {
            let summing = scope.spawn(|| self.add_batches(file, batches));
            let read = send_batches(file, source, sender);
            let is_log = summing.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
            read.map(|()| is_log)
        })
    }

    fn add_batches(
        &mut self,
        file: &str,
        batches: Receiver<Vec<Event>>,
    ) -> Result<bool, InputError> {
        let mut is_log = None;
        for event in batches.into_iter().flatten() {
            *is_log.get_or_insert(false) |= self.add(file, &event)?;
        }
        // An empty page is an answer too.
        Ok(self.note(file, is_log.unwrap_or(true)))
    }

    fn add(&mut self, file: &str, event: &Event) -> Result<bool, InputError> {
        if self.tally.is_past_its_limit() {
            let cause = format!(
                "the logs name too many principals: the limit is {MAX_PRINCIPALS}. Choose a \
                 shorter period with --logs"
            );
            return Err(InputError::new(file, cause));
        }
        Ok(self.tally.add(event))
    }

    fn note(&mut self, file: &str, is_log: bool) -> bool {
        if is_log {
            self.file.get_or_insert_with(|| file.to_owned());
        }
        is_log
    }

    pub fn finish(
        self,
        inventory: &mut Inventory,
        changes: &LastChanges,
    ) -> Result<(), InputError> {
        let logins = match (self.file, self.sums.file_of(&())) {
            (Some(file), Some(snapshot)) => {
                let cause =
                    format!("{snapshot} has sums of the logs too; give only one of the two");
                return Err(InputError::new(&file, cause));
            }
            (Some(file), None) => {
                let logins = self.tally.logins();
                refuse_an_earlier_cluster(&file, &logins, inventory)?;
                Some(logins)
            }
            (None, _) => self.sums.into_pairs().next().map(|(_, logins)| logins),
        };
        if let Some(logins) = logins {
            inventory.add_logins(logins, changes);
        }
        Ok(())
    }
}

fn send_batches(
    file: &str,
    source: impl Read,
    sender: SyncSender<Vec<Event>>,
) -> Result<(), InputError> {
    // The receiver leaves only with an error of its own, which is the one that is shown.
    let send = |batch| sender.send(batch).map_err(|_| InputError::new(file, "summing has stopped"));
    let (mut batch, mut bytes) = (Vec::new(), 0);
    list::each_item(file, source, EVENTS, |event: Event| {
        bytes += event.size();
        batch.push(event);
        if bytes > BATCH_BYTES {
            bytes = 0;
            send(mem::take(&mut batch))?;
        }
        Ok(())
    })?;
    send(batch)
}

/// A log group outlives its cluster, and the next cluster of that name writes on into it.
fn refuse_an_earlier_cluster(
    file: &str,
    logins: &Logins,
    inventory: &Inventory,
) -> Result<(), InputError> {
    let created = inventory.cluster().and_then(|cluster| cluster.created_at);
    match created.zip(logins.covered) {
        Some((created, covered)) if covered.from < created => Err(InputError::new(
            file,
            format!(
                "the logs begin before the cluster was created, at {}, so some are an earlier \
                 cluster's. Save them again with --start-time {}, or narrow them with --logs",
                text::minute(created),
                created.as_millisecond()
            ),
        )),
        _ => Ok(()),
    }
}
