//! Walks through JSON with only a small part of it in memory.

use std::cell::Cell;
use std::io::{self, Cursor, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::parse::{too_deep, unmarked_encoding};
use super::{InputError, MAX_DEPTH, json_error};
use crate::finding::Place;

/// Small enough to stay in the processor's cache.
const CHUNK_BYTES: usize = 256 << 10;
const USUAL_KEY_BYTES: usize = 32;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Copy)]
pub struct Bounds {
    /// The longest value that is parsed in one piece.
    pub item_bytes: usize,
    pub total_bytes: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    NotJson,
    /// JSON of another shape. The cause may quote the value.
    WrongShape,
    /// Nothing more can be read: the input has ended, has failed or is past a limit.
    Final,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    pub fault: Fault,
    pub error: InputError,
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self { fault: Fault::Final, error }
    }
}

impl From<Failure> for InputError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Default)]
struct Position {
    /// In the buffer.
    offset: usize,
    line_ends: usize,
    /// The bytes since the last line end.
    column: usize,
}

/// serde_json's own reader goes byte by byte, so this hands it slices of a buffer instead.
pub struct Stream<'a> {
    file: &'a str,
    source: Box<dyn Read + 'a>,
    bounds: Bounds,
    buffer: Vec<u8>,
    /// Where the unread part of the buffer begins.
    start: usize,
    total_bytes: u64,
    /// As far as it has been counted. A wrapper's noise can ask for it on every line.
    counted: Cell<Position>,
    /// How many objects and lists are open.
    depth: usize,
}

impl<'a> Stream<'a> {
    /// Reads UTF-8 or UTF-16.
    pub fn new(file: &'a str, mut source: impl Read + 'a, bounds: Bounds) -> Result<Self> {
        let mut head = Vec::new();
        (&mut source).take(2).read_to_end(&mut head).map_err(|it| cannot_read(file, &it))?;
        let encoding = Some(unmarked_encoding(&head)).filter(|it| *it != UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).utf8_passthru(true);
        Ok(Self {
            file,
            source: Box::new(decoder.build(Cursor::new(head).chain(source))),
            bounds,
            buffer: Vec::new(),
            start: 0,
            total_bytes: 0,
            counted: Cell::default(),
            depth: 0,
        })
    }

    /// At least `length` unread bytes, unless the input ends sooner.
    pub fn look_ahead(&mut self, length: usize) -> Result<&[u8]> {
        while self.unread().len() < length && self.refill()? {}
        Ok(self.unread())
    }

    /// The next byte that is no white space.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        match self.buffer.get(self.start) {
            Some(byte) if byte.is_ascii_graphic() => Ok(Some(*byte)),
            _ => self.peek_past_space(),
        }
    }

    fn peek_past_space(&mut self) -> Result<Option<u8>> {
        loop {
            self.start = self.buffer.len() - self.unread().trim_ascii_start().len();
            // Files that were joined keep their marks, and one may lie across two chunks.
            if self.unread().starts_with(BYTE_ORDER_MARK) {
                self.start += BYTE_ORDER_MARK.len();
            } else if self.unread().len() >= BYTE_ORDER_MARK.len() || !self.refill()? {
                return Ok(self.unread().first().copied());
            }
        }
    }

    /// Takes the next byte that is no white space, if it is this one.
    #[inline]
    pub fn eat(&mut self, byte: u8) -> Result<bool> {
        let is_next = self.peek()? == Some(byte);
        self.start += usize::from(is_next);
        Ok(is_next)
    }

    /// Passes over any text up to and including one of two bytes, and says which it was.
    pub fn pass(&mut self, [one, other]: [u8; 2]) -> Result<Option<u8>> {
        loop {
            if let Some(at) = memchr::memchr2(one, other, self.unread()) {
                self.start += at + 1;
                return Ok(Some(self.buffer[self.start - 1]));
            }
            self.start = self.buffer.len();
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    pub fn value<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.peek()?;
        let mut has_more = true;
        loop {
            match self.value_in_buffer(has_more)? {
                Some(value) => return Ok(value),
                None if has_more => has_more = self.refill()?,
                None => return Err(self.cut_off()),
            }
        }
    }

    /// The next value as it is written.
    pub fn text(&mut self) -> Result<&str> {
        self.peek()?;
        let begin = self.bytes_taken();
        self.value::<IgnoredAny>()?;
        let length = (self.bytes_taken() - begin) as usize;
        str::from_utf8(&self.buffer[self.start - length..self.start])
            .map_err(|_| self.failure(Fault::NotJson, "this is not UTF-8; save the file as UTF-8"))
    }

    /// Passes over a value of any size, and still checks that it is JSON.
    pub fn skip(&mut self) -> Result {
        let first = self.peek()?;
        if self.value_in_buffer::<IgnoredAny>(true)?.is_some() {
            return Ok(());
        }
        match first {
            Some(b'{') => self.object(|stream, _| stream.skip()),
            Some(b'[') => self.list(Self::skip),
            _ => self.value::<IgnoredAny>().map(drop),
        }
    }

    /// `field` must read or skip the value of each key. `null` counts as an empty object.
    pub fn object(&mut self, field: impl FnMut(&mut Self, &str) -> Result) -> Result {
        if self.open(b'{')? { self.fields(field) } else { Ok(()) }
    }

    /// The same, for an object whose opening brace has been read.
    pub fn fields(&mut self, mut field: impl FnMut(&mut Self, &str) -> Result) -> Result {
        let mut key = String::with_capacity(USUAL_KEY_BYTES);
        self.members(b'}', |stream| {
            stream.key_into(&mut key)?;
            stream.expect(b':')?;
            field(stream, &key)
        })
    }

    /// `item` must read or skip one value. `null` counts as an empty list.
    pub fn list(&mut self, item: impl FnMut(&mut Self) -> Result) -> Result {
        if self.open(b'[')? { self.members(b']', item) } else { Ok(()) }
    }

    /// Of the last byte that was read.
    pub fn place(&self) -> Place {
        let Position { line_ends, column, .. } = self.position();
        Place { line: Some(line_ends + 1), column: Some(column), ..Place::file(self.file) }
    }

    pub fn failure(&self, fault: Fault, cause: impl Into<String>) -> Failure {
        Failure { fault, error: InputError { place: self.place(), cause: cause.into() } }
    }

    /// Reads a plain key itself: a plan has millions, and setting serde_json up for each is slow.
    fn key_into(&mut self, key: &mut String) -> Result {
        self.peek()?;
        key.clear();
        for &byte in self.unread().strip_prefix(b"\"").unwrap_or_default() {
            match byte {
                b'a'..=b'z' | b'_' => key.push(char::from(byte)),
                b'"' => {
                    self.start += key.len() + 2;
                    return Ok(());
                }
                _ => break,
            }
        }
        *key = self.value()?;
        Ok(())
    }

    fn open(&mut self, bracket: u8) -> Result<bool> {
        if self.peek()? == Some(b'n') {
            return self.value().map(|()| false);
        }
        self.expect(bracket).map(|()| true)
    }

    fn members(&mut self, end: u8, mut member: impl FnMut(&mut Self) -> Result) -> Result {
        if self.eat(end)? {
            return Ok(());
        }
        if self.depth == MAX_DEPTH {
            return Err(self.failure(Fault::Final, too_deep()));
        }
        self.depth += 1;
        let mut read = member(self);
        while read.is_ok() && self.eat(b',')? {
            read = member(self);
        }
        self.depth -= 1;
        read.and_then(|()| self.expect(end))
    }

    fn expect(&mut self, byte: u8) -> Result {
        let Some(found) = self.peek()? else { return Err(self.cut_off()) };
        self.start += 1;
        if found == byte {
            return Ok(());
        }
        Err(self.failure(Fault::NotJson, format!("expected `{}`", char::from(byte))))
    }

    /// `None` if the value may go on past the buffer's end, as a number that ends there may.
    fn value_in_buffer<T: DeserializeOwned>(&mut self, has_more: bool) -> Result<Option<T>> {
        let unread = &self.buffer[self.start..];
        let mut values = serde_json::Deserializer::from_slice(unread).into_iter();
        match values.next() {
            Some(Ok(value)) if values.byte_offset() < unread.len() || !has_more => {
                self.start += values.byte_offset();
                Ok(Some(value))
            }
            Some(Err(error)) if !error.is_eof() => {
                let line_ends = memchr::memchr_iter(b'\n', unread);
                let last = line_ends.take(error.line().saturating_sub(1)).last();
                let offset = last.map_or(0, |end| end + 1) + error.column();
                // serde_json takes a number that is cut off after its `-`, `.` or `e` for a wrong one.
                if offset >= unread.len() && has_more {
                    return Ok(None);
                }
                self.start += offset.min(unread.len());
                let fault = if error.is_data() { Fault::WrongShape } else { Fault::NotJson };
                Err(self.failure(fault, json_error(self.file, &error).cause))
            }
            _ => Ok(None),
        }
    }

    /// Says whether there was any more to read.
    fn refill(&mut self) -> Result<bool> {
        self.counted.set(Position { offset: 0, ..self.position() });
        self.buffer.drain(..self.start);
        self.start = 0;
        let Bounds { item_bytes, total_bytes } = self.bounds;
        if self.buffer.len() >= item_bytes {
            let cause = format!("this item is too long: the limit is {} MiB", item_bytes >> 20);
            return Err(self.failure(Fault::Final, cause));
        }
        // A long item is parsed anew after each refill. Doubling keeps that in proportion to it.
        let wanted = self.buffer.len().min(item_bytes - self.buffer.len()).max(CHUNK_BYTES);
        let read = (&mut self.source).take(wanted as u64).read_to_end(&mut self.buffer);
        let length = read.map_err(|error| cannot_read(self.file, &error))?;
        self.total_bytes += length as u64;
        if self.total_bytes > total_bytes {
            let cause = format!("it is larger than {} MiB", total_bytes >> 20);
            return Err(InputError::new(self.file, cause).into());
        }
        Ok(length > 0)
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn bytes_taken(&self) -> u64 {
        self.total_bytes - self.unread().len() as u64
    }

    fn position(&self) -> Position {
        let mut position = self.counted.get();
        let read = &self.buffer[position.offset..self.start];
        position.offset = self.start;
        position.line_ends += memchr::memchr_iter(b'\n', read).count();
        position.column = match memchr::memrchr(b'\n', read) {
            Some(end) => read.len() - end - 1,
            None => position.column + read.len(),
        };
        self.counted.set(position);
        position
    }

    fn cut_off(&mut self) -> Failure {
        self.start = self.buffer.len();
        self.failure(Fault::Final, "the JSON ends early; the file is cut off, so save it again")
    }
}

fn cannot_read(file: &str, error: &io::Error) -> InputError {
    InputError::new(file, format!("cannot read it: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOUNDS: Bounds = Bounds { item_bytes: 1 << 20, total_bytes: 8 << 20 };

    fn skip(source: impl Read) -> Result {
        Stream::new("f", source, BOUNDS)?.skip()
    }

    #[test]
    fn a_value_is_read_wherever_a_chunk_ends_in_it() {
        let value = r#"{"a":[-1.5e+3,true,null,"é\u00e9\""]}"#;
        for cut in 0..=value.len() {
            let text = format!("{}[{value}]", " ".repeat(CHUNK_BYTES - 1 - cut));
            assert_eq!(skip(text.as_bytes()), Ok(()), "{cut}");
            let mut stream = Stream::new("f", text.as_bytes(), BOUNDS).unwrap();
            assert_eq!(stream.text(), Ok(text.trim_start()), "{cut}");
            let read = Stream::new("f", text.as_bytes(), BOUNDS).unwrap().value();
            assert_eq!(read, Ok([value.parse::<serde_json::Value>().unwrap()]), "{cut}");
        }
    }

    #[test]
    fn a_key_is_the_same_however_it_is_written_and_wherever_a_chunk_ends() {
        let object = r#"{"a_b":1, "\u0061_b" :2,"":3,"é\"":4}"#;
        for cut in 0..=object.len() {
            let text = format!("{}{object}", " ".repeat(CHUNK_BYTES - cut));
            let mut keys = Vec::new();
            let read = Stream::new("f", text.as_bytes(), BOUNDS).unwrap().object(|stream, key| {
                keys.push(key.to_owned());
                stream.skip()
            });
            assert_eq!(read, Ok(()), "{cut}");
            assert_eq!(keys, ["a_b", "a_b", "", "é\""], "{cut}");
        }
    }

    #[test]
    fn what_is_skipped_may_be_longer_than_an_item_and_is_still_checked() {
        let long = |last| format!("{{\"a\":\n[{}{last}]}}", "[1],".repeat(1 << 19));
        assert_eq!(skip(long("2").as_bytes()), Ok(()));
        let Failure { fault, error } = skip(long("x").as_bytes()).unwrap_err();
        assert_eq!(fault, Fault::NotJson);
        assert_eq!((error.place.line, error.place.column), (Some(2), Some((4 << 19) + 2)));
    }

    #[test]
    fn endless_input_is_refused() {
        assert!(skip(io::repeat(b' ')).unwrap_err().error.cause.contains("larger than 8 MiB"));
        assert!(skip(io::repeat(b'[')).unwrap_err().error.cause.contains("nested too deeply"));
    }
}
