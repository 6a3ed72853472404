//! Reads a log group of the cheaper class, which only Logs Insights can.

use std::time::Duration;

use aws_sdk_cloudwatchlogs::operation::get_query_results::GetQueryResultsOutput;
use aws_sdk_cloudwatchlogs::types::{QueryStatus, ResultField};
use ekshift_core::logins::{Event, STREAM_PREFIX, Tally};
use jiff::Timestamp;

use super::Log;
use crate::{Error, Result};

/// The most rows that a query gives on one page.
const MOST_ROWS: usize = 10_000;
const FIRST_WINDOW_SECONDS: i64 = 3600;
/// CloudWatch itself ends a query after an hour.
const LONGEST_QUERY: Duration = Duration::from_secs(3600);
/// This machine's clock may be behind. AWS refuses a signature that is off by more.
const SKEW_SECONDS: i64 = 300;

/// A query is billed for its whole window, however few rows it gives. So each window is sized to
/// fill a page, and little is scanned twice.
pub async fn read(log: Log<'_>, since: Timestamp, tally: &mut Tally) -> Result<()> {
    let end = Timestamp::now().as_second() + SKEW_SECONDS;
    let mut start = since.as_second();
    let mut window = FIRST_WINDOW_SECONDS;
    let mut bytes = 0.0;
    while start < end {
        let stop = end.min(start + window);
        let reply = query(log, start, stop).await?;
        bytes += reply.statistics().map_or(0.0, |statistics| statistics.bytes_scanned());
        let events: Vec<Event> = reply.results().iter().map(|row| event(row)).collect();
        for event in &events {
            tally.add(event);
        }
        if events.len() < MOST_ROWS {
            start = stop;
            window *= if events.len() < MOST_ROWS / 3 { 2 } else { 1 };
            continue;
        }
        let reached = events.last().and_then(|event| event.timestamp).unwrap_or_default() / 1000;
        if reached <= start {
            return Err(Error::Refused(format!(
                "the log has over {MOST_ROWS} lines in a second; choose a period without it with \
                 --logs"
            )));
        }
        window = (reached - start + 1) / 2;
        start = reached;
    }
    if bytes >= 1e8 {
        log.console.remark(&format!("Logs Insights scanned {:.1} GB.", bytes / 1e9));
    }
    Ok(())
}

/// The times are in seconds, and both are included.
async fn query(log: Log<'_>, start: i64, stop: i64) -> Result<GetQueryResultsOutput> {
    let aws = &log.cluster.aws;
    let text = format!(
        "fields @timestamp, @logStream, @message | filter @logStream like /^{STREAM_PREFIX}/ \
         | sort @timestamp asc | limit {MOST_ROWS}"
    );
    let request = aws.logs.start_query().log_group_name(log.group()).query_string(text);
    let request = request.start_time(start).end_time(stop);
    let id = aws.call("logs:StartQuery", || request.clone().send()).await?.query_id;
    let look = async || {
        let send = || aws.logs.get_query_results().set_query_id(id.clone()).send();
        let reply = aws.call("logs:GetQueryResults", send).await?;
        match reply.status() {
            // Until then, the rows are only some.
            Some(QueryStatus::Complete) => Ok(Some(reply)),
            Some(QueryStatus::Scheduled | QueryStatus::Running) | None => Ok(None),
            Some(status) => Err(Error::Refused(format!(
                "a query of the log ended as {status}; try again, or a shorter period with --logs"
            ))),
        }
    };
    log.console.poll("a query of the log", LONGEST_QUERY, look).await
}

fn event(row: &[ResultField]) -> Event {
    let mut event = Event::default();
    for cell in row {
        let value = cell.value.clone();
        match cell.field().unwrap_or_default() {
            "@timestamp" => event.timestamp = value.as_deref().and_then(milliseconds),
            "@logStream" => event.log_stream_name = value,
            "@message" => event.message = value,
            "@ptr" => event.event_id = value,
            _ => {}
        }
    }
    event
}

/// From `2026-01-05 09:00:00.000`, which is in UTC.
fn milliseconds(time: &str) -> Option<i64> {
    format!("{time}Z").parse().ok().map(Timestamp::as_millisecond)
}
