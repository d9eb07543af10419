use super::*;
use crate::seeded;
use proptest::collection::vec;
use proptest::prelude::*;

/// What a descriptor does on one call.
#[derive(Clone, Copy, Debug)]
enum Step {
    Moves(usize),
    Fails(ErrorKind),
}

/// A pipe that follows a script, over and over.
struct Unreliable {
    bytes: VecDeque<u8>,
    /// How many bytes have passed, and how many had when it first moved to the socket.
    passed: usize,
    moved_at: Option<usize>,
    script: std::iter::Cycle<std::vec::IntoIter<Step>>,
}

impl Unreliable {
    fn new(bytes: Vec<u8>, mut script: Vec<Step>) -> Self {
        script.push(Step::Moves(997));
        Self { bytes: bytes.into(), passed: 0, moved_at: None, script: script.into_iter().cycle() }
    }

    fn allowance(&mut self, wanted: usize) -> io::Result<usize> {
        match self.script.next().unwrap() {
            Step::Moves(count) => Ok(count.min(wanted)).inspect(|count| self.passed += count),
            Step::Fails(kind) => Err(kind.into()),
        }
    }
}

impl Source for Unreliable {
    fn append_to(&mut self, buffer: &mut Vec<u8>, most: usize) -> io::Result<usize> {
        let count = self.allowance(most.min(self.bytes.len()))?;
        buffer.extend(self.bytes.drain(..count));
        Ok(count)
    }

    fn move_to_socket(&mut self) {
        self.moved_at.get_or_insert(self.passed);
    }
}

impl Sink for Unreliable {
    fn move_to_socket(&mut self) {
        Source::move_to_socket(self);
    }
}

impl io::Read for Unreliable {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = self.allowance(into.len())?;
        self.bytes.read(&mut into[..count])
    }
}

impl Write for Unreliable {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.allowance(bytes.len())?;
        self.bytes.write(&bytes[..count])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Frame = ((u64, String), Vec<u8>);

const BOUNDS: Bounds = Bounds { message: 200, bulk: 3 * COPY_LIMIT as u64 };

fn frames() -> impl Strategy<Value = Vec<Frame>> {
    let bulk = (prop_oneof![0..40usize, 0..3 * COPY_LIMIT], any::<u8>())
        .prop_map(|(len, salt)| (0..len).map(|at| (at as u8).wrapping_mul(31) ^ salt).collect());
    let text = vec(any::<char>(), 0..20).prop_map(String::from_iter);
    vec(((any::<u64>(), text), bulk), 1..8)
}

fn script(failures: &'static [ErrorKind]) -> impl Strategy<Value = Vec<Step>> {
    let failure = proptest::sample::select(failures).prop_map(Step::Fails);
    vec(prop_oneof![(1..9usize).prop_map(Step::Moves), failure], 0..10)
}

fn non_blocking() -> impl Strategy<Value = Vec<Step>> {
    script(&[ErrorKind::Interrupted, ErrorKind::WouldBlock])
}

fn encode(frames: &[Frame], script: Vec<Step>) -> Vec<u8> {
    let (mut outbox, mut pipe) = (Outbox::default(), Unreliable::new(vec![], script));
    for (message, bulk) in frames {
        outbox.push(message, [&Bytes::from(bulk.clone())]);
        outbox.flush(&mut pipe).unwrap();
    }
    while !outbox.is_empty() {
        outbox.flush(&mut pipe).unwrap();
    }
    pipe.bytes.into()
}

fn patiently<T>(mut attempt: impl FnMut() -> Result<Option<T>, FrameError>) -> Result<T, FrameError> {
    loop {
        if let Some(value) = attempt()? {
            return Ok(value);
        }
    }
}

/// Returns the whole frames in `bytes`, and what ended them.
fn decode(bytes: Vec<u8>, script: Vec<Step>) -> (Vec<Frame>, FrameError) {
    let (mut decoder, mut pipe, mut frames) = (Decoder::default(), Unreliable::new(bytes, script), vec![]);
    loop {
        let message = patiently(|| decoder.message(&mut pipe, BOUNDS));
        match message.and_then(|message| Ok((message, patiently(|| decoder.bulk(&mut pipe))?))) {
            Ok(frame) => frames.push(frame),
            Err(error) => return (frames, error),
        }
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn frames_survive_short_counts_and_signals(sent in frames(), writes in non_blocking(), reads in non_blocking()) {
        let (received, end) = decode(encode(&sent, writes), reads);
        prop_assert_eq!(received, sent);
        prop_assert!(matches!(end, FrameError::Closed));
    }

    #[test]
    fn blocking_halves_survive_them_too_and_skip_unread_bulk(
        sent in frames(),
        script in script(&[ErrorKind::Interrupted]),
    ) {
        let mut pipe = Unreliable::new(vec![], script);
        for (message, bulk) in &sent {
            let mut start = vec![];
            start_frame(&mut start, message, bulk.len());
            write(&mut pipe, &start, [bulk, &[]]).unwrap();
        }
        let mut decoder = Decoder::default();
        for (message, bulk) in &sent {
            let received: Option<(u64, String)> = decoder.message(&mut pipe, BOUNDS).unwrap();
            prop_assert_eq!(received.as_ref(), Some(message));
            let mut half = vec![0; bulk.len() / 2];
            decoder.bulk_into(&mut pipe, &mut half).unwrap();
            prop_assert_eq!(&half[..], &bulk[..half.len()]);
        }
    }

    #[test]
    fn both_writers_move_where_the_first_long_bulk_starts(
        before in frames(),
        first_part in 0..2 * COPY_LIMIT,
        writes in non_blocking(),
    ) {
        let long = [first_part, LONG_BULK + 1 - first_part].map(|len| Bytes::from(vec![7; len]));
        let mut start = vec![];
        start_frame(&mut start, &"long", LONG_BULK + 1);
        let (mut outbox, mut queued) = (Outbox::default(), Unreliable::new(vec![], writes));
        before.iter().for_each(|(message, bulk)| outbox.push(message, [&Bytes::from(bulk.clone())]));
        (0..2).for_each(|_| outbox.push(&"long", &long));
        while !outbox.is_empty() {
            outbox.flush(&mut queued).unwrap();
        }
        prop_assert_eq!(queued.moved_at, Some(encode(&before, vec![]).len() + start.len()));

        let mut blocking = Unreliable::new(vec![], vec![]);
        write(&mut blocking, &start, [&long[0], &long[1]]).unwrap();
        prop_assert_eq!(blocking.moved_at, Some(start.len()));
    }

    #[test]
    fn a_truncated_frame_is_never_delivered(sent in frames(), cut: prop::sample::Index, reads in non_blocking()) {
        let mut bytes = encode(&sent, vec![]);
        let whole = &sent[..sent.len() - 1];
        let last_start = encode(whole, vec![]).len();
        bytes.truncate(last_start + cut.index(bytes.len() - last_start));
        let (received, end) = decode(bytes, reads);
        prop_assert_eq!(received, whole);
        prop_assert!(matches!(end, FrameError::Closed));
    }

    #[test]
    fn an_absurd_length_is_refused_before_any_allocation(len in 30_000..=u32::MAX, reads in non_blocking()) {
        let (mut decoder, mut pipe) = (Decoder::default(), Unreliable::new(len.to_le_bytes().into(), reads));
        let result = patiently(|| decoder.message::<u8>(&mut pipe, BOUNDS));
        prop_assert!(matches!(result, Err(FrameError::TooLong(found)) if found == len as usize));
        prop_assert_eq!(decoder.buffer.capacity() + decoder.gathered.capacity() < 100, true);
    }

    #[test]
    fn noise_yields_no_more_than_it_holds(len in 0..300u32, noise in vec(any::<u8>(), 0..400)) {
        let (received, _) = decode([&len.to_le_bytes(), &noise[..]].concat(), vec![]);
        prop_assert!(received.iter().map(|((_, text), bulk)| text.len() + bulk.len()).sum::<usize>() <= noise.len());
    }
}
