//! A radix tree of all patterns, and the search for the best pattern that matches a URI.
//!
//! Patterns share a branch for as long as their tokens agree, wildcards included. A search
//! therefore visits only the patterns that fit the URI so far, however many others there are.

use smallvec::SmallVec;

use crate::normalize::escape_at;
use crate::pattern::Token;
use crate::wildcard::Wildcard;

/// A pattern's place in the order of preference. The lowest rank wins.
pub(crate) type Rank = usize;

/// Stands for no pattern at all. Every real rank is preferred to it.
const NO_RANK: Rank = Rank::MAX;

/// The byte range of a URI that one wildcard matched. Unlike `Range`, it is `Copy`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

type Spans = SmallVec<[Span; 4]>;

/// A pattern that matches a URI.
#[derive(Debug)]
pub(crate) struct Match {
    pub rank: Rank,
    /// What each of the pattern's wildcards matched, in order.
    pub spans: Spans,
}

/// A tree of patterns. Each of its children is a tree of what remains of some of them.
#[derive(Debug)]
pub(crate) struct Trie {
    /// The bytes that every pattern in this tree starts with. It is empty after a wildcard.
    literal: Box<[u8]>,
    /// The rank of the pattern that ends after `literal`, if one does.
    ending: Option<Rank>,
    /// The lowest rank in this tree, which lets a search skip a tree that cannot improve on it.
    best_rank: Rank,
    /// Bit `n` is set if some pattern continues with the ASCII byte `n`.
    child_bytes: u128,
    /// One child for each bit of `child_bytes`, in the order of the bytes.
    byte_children: Box<[Trie]>,
    wildcard_children: Box<[(Wildcard, Trie)]>,
}

/// A pattern while the tree is being built.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RankedPattern<'a> {
    tokens: &'a [Token],
    rank: Rank,
}

impl Trie {
    /// Builds the tree of `patterns`, which are ranked in the order given. Their bytes are ASCII.
    pub fn new<'a>(patterns: impl Iterator<Item = &'a [Token]>) -> Trie {
        let mut patterns: Vec<_> =
            patterns.enumerate().map(|(rank, tokens)| RankedPattern { tokens, rank }).collect();
        patterns.sort_unstable();
        Trie::with_shared_literal(&patterns, 0)
    }

    /// Builds the tree of sorted `patterns` from token number `depth` on. The bytes that they all
    /// have there become its `literal`.
    fn with_shared_literal(patterns: &[RankedPattern<'_>], depth: usize) -> Trie {
        let mut literal = Vec::new();
        // The patterns are sorted, so all of them share what the first and the last share.
        if let (Some(first), Some(last)) = (patterns.first(), patterns.last()) {
            for pair in first.tokens[depth..].iter().zip(&last.tokens[depth..]) {
                match pair {
                    (Token::Byte(a), Token::Byte(b)) if a == b => literal.push(*a),
                    _ => break,
                }
            }
        }
        let rest = Trie::without_literal(patterns, depth + literal.len());
        Trie { literal: literal.into(), ..rest }
    }

    /// Builds the tree of sorted `patterns`, with a child for each distinct token at `depth`.
    fn without_literal(patterns: &[RankedPattern<'_>], depth: usize) -> Trie {
        let mut ending = None;
        let mut child_bytes = 0;
        let mut byte_children = Vec::new();
        let mut wildcard_children = Vec::new();
        for group in patterns.chunk_by(|a, b| a.tokens.get(depth) == b.tokens.get(depth)) {
            match group[0].tokens.get(depth) {
                None => ending = Some(group[0].rank),
                Some(Token::Byte(byte)) => {
                    child_bytes |= 1 << byte;
                    byte_children.push(Trie::with_shared_literal(group, depth + 1));
                }
                Some(Token::Wildcard(wildcard)) => {
                    wildcard_children.push((*wildcard, Trie::without_literal(group, depth + 1)));
                }
            }
        }
        Trie {
            literal: Box::default(),
            ending,
            best_rank: patterns.iter().map(|pattern| pattern.rank).min().unwrap_or(NO_RANK),
            child_bytes,
            byte_children: byte_children.into(),
            wildcard_children: wildcard_children.into(),
        }
    }

    /// Returns the best pattern that matches `uri`, which must be in canonical form.
    pub fn find(&self, uri: &str) -> Option<Match> {
        let mut search = Search {
            uri: uri.as_bytes(),
            spans: Spans::new(),
            tried: SmallVec::new(),
            best: Match { rank: NO_RANK, spans: Spans::new() },
        };
        search.visit(self, 0);
        (search.best.rank != NO_RANK).then_some(search.best)
    }

    fn child_after(&self, byte: u8) -> Option<&Trie> {
        let bit = 1u128.checked_shl(byte.into()).filter(|bit| self.child_bytes & bit != 0)?;
        let children_before = (self.child_bytes & (bit - 1)).count_ones();
        self.byte_children.get(children_before as usize)
    }
}

/// A depth-first search for the best pattern that matches one URI.
struct Search<'a> {
    uri: &'a [u8],
    /// What the wildcards on the way to the current tree have matched.
    spans: Spans,
    /// One entry for each wildcard that the search has entered.
    tried: SmallVec<[TriedEnds<'a>; 8]>,
    best: Match,
}

/// Records which ends of a wildcard have been tried, so that none is tried twice.
struct TriedEnds<'a> {
    /// The tree that follows the wildcard. Its address identifies the wildcard.
    next: &'a Trie,
    earliest_end: usize,
}

impl<'a> Search<'a> {
    /// Matches `trie` against the URI from `position` on.
    fn visit(&mut self, trie: &'a Trie, position: usize) {
        let rest = &self.uri[position..];
        let literal = &*trie.literal;
        if trie.best_rank >= self.best.rank || !(literal.is_empty() || rest.starts_with(literal)) {
            return;
        }
        let position = position + literal.len();
        if let Some(&byte) = self.uri.get(position) {
            if let Some(child) = trie.child_after(byte) {
                self.visit(child, position + 1);
            }
        } else if let Some(rank) = trie.ending
            && rank < self.best.rank
        {
            self.best = Match { rank, spans: Spans::from_slice(&self.spans) };
        }
        for (wildcard, next) in &trie.wildcard_children {
            if next.best_rank < self.best.rank {
                self.try_wildcard(*wildcard, next, position);
            }
        }
    }

    /// Tries each possible end of a wildcard that begins at `start`, the furthest first.
    ///
    /// Because the wildcards before it do the same, each time that the search enters this wildcard
    /// it does so at an earlier position than the last. The ends that the last entry could reach
    /// have been tried already, and skipping them keeps the search linear in the URI's length.
    fn try_wildcard(&mut self, wildcard: Wildcard, next: &'a Trie, start: usize) {
        let earliest_end = start + wildcard.min_len();
        let limit = match self.tried.iter_mut().find(|tried| std::ptr::eq(tried.next, next)) {
            Some(tried) => std::mem::replace(&mut tried.earliest_end, earliest_end) - 1,
            None => {
                self.tried.push(TriedEnds { next, earliest_end });
                self.uri.len()
            }
        };
        let furthest_end = start + wildcard.longest_match(&self.uri[start..limit]);
        for end in (earliest_end..furthest_end + 1).rev() {
            let can_continue =
                self.uri.get(end).is_none_or(|&byte| next.child_after(byte).is_some());
            if can_continue && !self.is_inside_an_escape(end) {
                self.spans.push(Span { start, end });
                self.visit(next, end);
                self.spans.pop();
                if next.best_rank >= self.best.rank {
                    return;
                }
            }
        }
    }

    fn is_inside_an_escape(&self, position: usize) -> bool {
        (position.saturating_sub(2)..position).any(|start| escape_at(self.uri, start).is_some())
    }
}
