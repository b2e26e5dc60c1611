//! Finds cells that differ as text but not as numbers, as the versions 1.1 and 1.10 do, or could, as 3.10 beside 3.9.

use indexmap::IndexSet;

/// A column with more distinct decimals than this holds measurements.
const MOST_SPELLINGS: usize = 256;
const MOST_BYTES: usize = 16;
/// Two spellings of one number are looked for with up to this many zeros at the end.
const MOST_ZEROS: u32 = 3;

/// A decimal's digits as one number, and how many of them follow the point.
type Spelling = (i64, u32);

/// The distinct spellings of a column's decimals, while they are few.
#[derive(Clone, Debug, Default)]
pub struct Spellings {
    /// The distinct spellings seen, in the order of their first use.
    seen: IndexSet<Spelling, foldhash::fast::RandomState>,
    are_many: bool,
    /// Whether any decimal has a minus, or a zero just after its point, as amounts do and version numbers don't.
    has_amount: bool,
    /// Whether only `lengths` and `has_padding` are tracked. That costs almost nothing, and for most columns it proves
    /// that no number has two spellings.
    is_skimming: bool,
    /// A bit for each number of decimals, and whether a zero ends any with more than one.
    lengths: u32,
    has_padding: bool,
}

fn spelling_of(decimal: &str) -> Spelling {
    let add = |(size, decimals): Spelling, byte: u8| match byte {
        b'.' => (size, 1),
        b'-' => (size, decimals),
        digit => (size * 10 + i64::from(digit - b'0'), decimals + u32::from(decimals > 0)),
    };
    let (size, decimals) = decimal.bytes().fold((0, 0), add);
    (if decimal.starts_with('-') { -size } else { size }, decimals.saturating_sub(1))
}

fn text_of((digits, decimals): Spelling) -> String {
    let scale = 10_i64.pow(decimals);
    let sign = if digits < 0 { "-" } else { "" };
    format!("{sign}{}.{:02$}", digits.abs() / scale, digits.abs() % scale, decimals as usize)
}

impl Spellings {
    pub fn skimming() -> Spellings {
        Spellings { is_skimming: true, ..Spellings::default() }
    }

    /// Whether some number may still have two spellings after skimming, so that a full comparison is needed.
    pub fn need_comparing(&self) -> bool {
        self.has_padding && self.lengths.count_ones() > 1 && !self.are_many
    }

    /// Whether there are too many spellings for the column to hold versions, whatever else it holds.
    pub fn are_many(&self) -> bool {
        self.are_many
    }

    pub fn has_padding(&self) -> bool {
        self.has_padding
    }

    /// Supposes that decimals of every length have passed unseen.
    pub fn suppose_all_lengths(&mut self) {
        self.lengths = u32::MAX;
    }

    pub fn is_skimming(&self) -> bool {
        self.is_skimming
    }

    /// Records decimals in bulk. `lengths` has a bit for each number of decimals among them.
    pub fn skim(&mut self, lengths: u32, has_padding: bool) {
        self.lengths |= lengths;
        self.has_padding |= has_padding;
    }

    /// Records a cell that consists of digits around a decimal point.
    #[inline]
    pub fn see(&mut self, decimal: &str) {
        if self.is_skimming {
            let decimals = decimal.bytes().rev().take_while(|byte| *byte != b'.').count();
            self.skim(1 << (decimals % 32), (decimals > 1) & decimal.ends_with('0'));
        } else if !self.are_many {
            self.compare(decimal);
        }
    }

    fn compare(&mut self, decimal: &str) {
        if decimal.len() > MOST_BYTES {
            return self.give_up();
        }
        self.add(spelling_of(decimal));
    }

    fn add(&mut self, spelling @ (digits, decimals): Spelling) {
        if self.seen.insert(spelling) {
            self.skim(1 << decimals, decimals > 1 && digits % 10 == 0);
            self.has_amount |= digits < 0 || (decimals > 1 && digits / 10_i64.pow(decimals - 1) % 10 == 0);
            if self.seen.len() > MOST_SPELLINGS {
                self.give_up();
            }
        }
    }

    fn give_up(&mut self) {
        *self = Spellings { are_many: true, ..Spellings::default() };
    }

    pub fn merge(&mut self, later: Spellings) {
        self.lengths |= later.lengths;
        self.has_padding |= later.has_padding;
        if later.are_many {
            self.give_up();
        }
        for spelling in later.seen {
            if !self.are_many {
                self.add(spelling);
            }
        }
    }

    /// The spelling of the same number that was seen first, if that is another. Nobody tells 1.0 from 1.00.
    fn earlier_twin(&self, spelling: Spelling) -> Option<Spelling> {
        let (mut digits, mut decimals) = spelling;
        while decimals > 0 && digits % 10 == 0 {
            digits /= 10;
            decimals -= 1;
        }
        let twins = (0..=MOST_ZEROS).map(|zeros| (digits * 10_i64.pow(zeros), decimals + zeros));
        let first = twins.filter_map(|twin| self.seen.get_index_of(&twin)).min()?;
        Some(self.seen[first]).filter(|first| *first != spelling && decimals > 0)
    }

    /// Two different spellings of the same number, such as 1.1 and 1.10, if the column has any.
    pub fn twins(&self) -> Option<[String; 2]> {
        self.seen.iter().find_map(|spelling| Some([self.earlier_twin(*spelling)?, *spelling].map(text_of)))
    }

    /// A spelling with fewer decimals, which shows that the zero at the end of this one is no padding.
    fn unpadded_beside(&self, (digits, decimals): Spelling) -> Option<Spelling> {
        if decimals < 2 || digits % 10 != 0 || self.lengths.trailing_zeros() >= decimals {
            return None;
        }
        let width = |digits: i64| digits.checked_ilog10();
        let whole = |(digits, decimals): Spelling| digits / 10_i64.pow(decimals);
        // 9.50 and 12.5 are both padded to three digits, and few versions count as far as 2.500 does.
        let is_telling = |other: &Spelling| {
            (1..decimals).contains(&other.1)
                && width(other.0) != width(digits)
                && (decimals == 2 || whole(*other) == whole((digits, decimals)))
        };
        self.seen.iter().copied().find(is_telling)
    }

    /// What shows that the decimals are versions or codes, if they are.
    pub fn why_versions(&self) -> Option<String> {
        if self.has_amount {
            return None;
        }
        if let Some([a, b]) = self.twins() {
            return Some(format!("`{a}` and `{b}` would be the same number"));
        }
        let [a, b] =
            self.seen.iter().find_map(|padded| Some([*padded, self.unpadded_beside(*padded)?].map(text_of)))?;
        Some(format!("`{a}` would lose its zero, which is no padding beside `{b}`"))
    }

    pub fn are_versions(&self) -> bool {
        self.why_versions().is_some()
    }

    /// Whether this decimal, as a number, would be mistaken for another version.
    pub fn is_another_version(&self, decimal: &str) -> bool {
        let may_be = !self.has_amount && !self.are_many && decimal.len() <= MOST_BYTES;
        let spelling = may_be.then(|| spelling_of(decimal));
        spelling
            .is_some_and(|spelling| self.earlier_twin(spelling).or_else(|| self.unpadded_beside(spelling)).is_some())
    }
}
