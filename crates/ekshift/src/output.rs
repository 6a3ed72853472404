//! Results go to standard output and everything else to standard error, with colour on a terminal
//! only. A closed pipe ends the output and nothing else.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};

use crate::render::page::{BAD, Page, paint, plain, shorten};

/// An error may quote its input, which can be of any length.
const LONGEST_ERROR_LINE: usize = 1500;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum TextOrJson {
    #[default]
    Text,
    Json,
}

pub fn page(page: &Page) -> Result<()> {
    finish(anstream::stdout().write_all(page.as_str().as_bytes()))
}

/// Text in a format of its own, such as HTML, exactly as it is.
pub fn verbatim(text: &str) -> Result<()> {
    finish(io::stdout().write_all(text.as_bytes()))
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    finish(written.and_then(|()| out.write_all(b"\n")).and_then(|()| out.flush()))
}

fn finish(written: io::Result<()>) -> Result<()> {
    match written.and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

/// Progress or a remark, on standard error.
pub fn remark(text: &str) {
    let lines: Vec<_> = text.lines().map(plain).collect();
    // There is nowhere left to report a failure to.
    _ = writeln!(anstream::stderr(), "{}", lines.join("\n"));
}

pub fn error(error: &anyhow::Error) {
    _ = write!(anstream::stderr(), "{} ", paint(BAD, "error:"));
    let text = format!("{error:#}");
    let lines: Vec<String> = text.lines().map(|line| shorten(line, LONGEST_ERROR_LINE)).collect();
    remark(&lines.join("\n"));
    let of_a_call = error.downcast_ref::<ekshift_live::Error>();
    if let Some(step) = of_a_call.and_then(ekshift_live::Error::next_step) {
        remark(&format!("fix: {step}"));
    }
}
