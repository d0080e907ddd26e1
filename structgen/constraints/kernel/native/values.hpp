// The values in a JSON text, as far as they tell whether an item or a key repeats. Only here does the kernel know JSON.
//
// Every beginning of a value is a node of one trie, below the path of keys that leads to it, so equal values at one
// path are one node. An entry that has added a node is *new*: it differs from all before it, however it goes on.
// Until then it *may repeat*. The text is taken to be well formed, which the parser sees to.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "trail.hpp"

namespace structgen {

class Values {
    enum class Mode : Byte { Between, Number, String, Escape, Hex };

    // An array or an object that is open.
    struct List {
        Id outer = NONE;  // in `lists_`
        Id path = NONE;   // NONE outside all lists that are followed
        Id own = NONE;    // its items or keys so far are this node's children
        Id content = NONE;
        Id key = NONE;  // of the value being read
        // The trail's size when an entry began that must differ, or 0 if there is none.
        uint32_t own_entry = 0;
        uint32_t outer_entry = 0;  // of the nearest list around this one that has any
        bool is_object = false, repeats = false;
        uint64_t digest = 0;  // equal for equal contents in any order of keys, here and in the lists around
    };

public:
    // All that a place in the text needs beside the stores, which only grow.
    struct Place {
        List list;
        Mode mode = Mode::Between;
        Byte digits = 0;
        uint32_t code = 0, high_surrogate = 0;
        Id string = NONE;
        uint32_t number = 0;    // where it starts in `numerals_`
        uint32_t last_new = 0;  // the trail's size once it last gained a beginning
        uint32_t trail = 0, lists = 0, numerals = 0;
    };

    // What a byte means for the parser's threads.
    enum Verdict { Fine, RepeatedItem, RepeatedKey };

    Place place() {
        at_.trail = uint32_t(trail_.size());
        at_.lists = uint32_t(lists_.size());
        at_.numerals = uint32_t(numerals_.size());
        return at_;
    }

    // To a place that led here.
    void go_back(const Place& place) {
        at_ = place;
        trail_.truncate(place.trail), lists_.resize(place.lists), numerals_.resize(place.numerals);
    }

    bool is_following() const { return at_.list.path != NONE; }
    bool in_string() const { return at_.mode >= Mode::String; }
    bool is_between() const { return at_.mode == Mode::Between; }
    bool may_repeat() const { return entry_start() && at_.last_new <= entry_start(); }
    bool is_newer_than(const Place& place) const { return at_.last_new > place.last_new; }

    // Whether a string is being read, and `byte` would make it new.
    bool is_new_with(Byte byte) { return at_.mode == Mode::String && !trail_.holds(at_.string, byte); }

    // From now on, notes the bytes with which later strings go on from what the string at `place` began with.
    void watch(const Place& place) { watched_ = place.string, continuations_ = {}; }
    const ByteSet& continuations() const { return continuations_; }

    // Where a key comes next, a number that is the same for all texts that differ only in their order of keys. Else 0.
    uint64_t digest() const { return is_between() && at_.list.is_object && at_.list.key == NONE ? at_.list.digest : 0; }

    // Whether the number being read has a fraction, to which more digits would make no difference as a float.
    bool is_saturated() const {
        if (at_.mode != Mode::Number) return false;
        std::string_view text = std::string_view(numerals_).substr(at_.number);
        if (text.find('.') == text.npos || text.find_first_of("eE") != text.npos) return false;
        return text.size() > 300 || text.size() - std::min(text.find_first_of("123456789"), text.size()) > 18;
    }

    // `is_marked` says that the byte opens a list whose entries must differ, or is a comma in one.
    Verdict read(Byte byte, bool is_marked) {
        if (!is_following()) {
            if (is_marked && (byte == '[' || byte == '{')) open(fresh(), byte);
            return Fine;
        }
        if (in_string()) return read_in_string(byte);
        bool is_digit = byte >= '0' && byte <= '9';
        if (at_.mode == Mode::Number) {
            if (is_digit || std::string_view(".eE+-").find(char(byte)) != std::string_view::npos)
                return numerals_.push_back(char(byte)), Fine;
            at_.mode = Mode::Between;
            add(number());
        }
        List& list = at_.list;
        bool repeats = list.repeats;
        switch (byte) {
        case '"': at_.mode = Mode::String, at_.string = go_on(entry_path(), byte); return Fine;
        case 't':
        case 'f':
        case 'n': add(go_on(entry_path(), byte)); return Fine;
        case '[':
        case '{': open(entry_path(), byte); return Fine;
        case ',':
            // A repeated key would overwrite a value that has made its object new, so keys always must differ.
            list.own_entry = is_marked || list.is_object ? uint32_t(trail_.size()) : 0;
            list.repeats = false;
            return repeats ? RepeatedItem : Fine;
        case ']':
        case '}': close(); return repeats ? RepeatedItem : Fine;
        }
        if (is_digit || byte == '-')
            at_.mode = Mode::Number, at_.number = uint32_t(numerals_.size()), numerals_.push_back(char(byte));
        return Fine;
    }

private:
    // Symbols beside bytes. From FIRST_NODE on, they stand for nodes.
    enum Symbol : uint32_t { END = 256, FLOAT, INTEGER, FIRST_NODE };

    Place at_;
    Trail trail_;
    std::vector<List> lists_;
    std::string numerals_;
    Id watched_ = NONE;
    ByteSet continuations_;

    uint32_t entry_start() const { return at_.list.own_entry ? at_.list.own_entry : at_.list.outer_entry; }
    Id fresh() { return trail_.extend(NONE, uint32_t(trail_.size())).first; }
    static uint64_t mix(uint64_t value) {
        value = (value + 1) * 0x9E3779B97F4A7C15;
        return (value ^ value >> 29) * 0xBF58476D1CE4E5B9;
    }

    // A longer beginning of a value, which makes the entry new if it is. The trail's other nodes only keep books.
    Id go_on(Id node, uint32_t symbol) {
        if (node == watched_ && symbol < END) continuations_.add(symbol);
        auto [child, is_new] = trail_.extend(node, symbol);
        if (is_new) at_.last_new = uint32_t(trail_.size());
        return child;
    }

    Id entry_path() { return at_.list.key != NONE ? at_.list.key : at_.list.path; }

    void open(Id path, Byte bracket) {
        lists_.push_back(at_.list);
        List list{
            .outer = Id(lists_.size() - 1), .path = go_on(path, bracket), .own = fresh(), .outer_entry = entry_start()};
        list.is_object = bracket == '{';
        list.content = list.is_object ? list.own : list.path;
        list.digest = mix(at_.list.digest + list.path);
        at_.list = list;
    }

    void close() {
        List list = at_.list;
        at_.list = lists_[list.outer];
        if (!is_following()) return;
        Id value = list.content;
        if (list.is_object) {
            std::vector<uint32_t> members;
            for (; value != list.own; value = trail_.parent(value)) members.push_back(trail_.symbol(value));
            std::ranges::sort(members);
            value = list.path;
            for (uint32_t member : members) value = go_on(value, member);
        }
        add(go_on(value, END));
    }

    // A whole value. Its node lies below its key, so it stands for the whole member.
    void add(Id value) {
        List& list = at_.list;
        if (list.is_object) {
            list.content = trail_.extend(list.content, FIRST_NODE + value).first;
            list.key = NONE, list.digest += mix(value);
            return;
        }
        uint32_t item = FIRST_NODE + value;
        list.repeats = !trail_.extend(list.own, item).second;
        if (!list.repeats) list.own_entry = 0;
        // A repeat makes the array new, which must not pass for the item's being so.
        list.content = list.own_entry ? trail_.extend(list.content, item).first : go_on(list.content, item);
        list.digest = mix(list.digest + value);
    }

    Verdict read_in_string(Byte byte) {
        if (at_.mode == Mode::Hex) {
            at_.code = at_.code << 4 | uint32_t(byte <= '9' ? byte - '0' : (byte | 32) - 'a' + 10) % 16;
            if (++at_.digits == 4) at_.mode = Mode::String, read_code(at_.code);
        } else if (at_.mode == Mode::Escape) {
            size_t letter = std::string_view("bfnrt").find(char(byte));
            at_.mode = byte == 'u' ? Mode::Hex : Mode::String, at_.code = at_.digits = 0;
            if (byte != 'u') at_.string = go_on(at_.string, letter < 5 ? Byte("\b\f\n\r\t"[letter]) : byte);
        } else if (byte == '\\') {
            at_.mode = Mode::Escape;
        } else if (byte != '"') {
            at_.string = go_on(at_.string, byte);
        } else {
            at_.mode = Mode::Between;
            Id whole = go_on(at_.string, END);
            List& list = at_.list;
            if (!list.is_object || list.key != NONE) return add(whole), Fine;
            list.key = whole, list.own_entry = 0;
            if (!trail_.extend(list.own, FIRST_NODE + whole).second) return RepeatedKey;
        }
        return Fine;
    }

    // An escaped character, as the bytes of its UTF-8.
    void read_code(uint32_t code) {
        if (code >> 10 == 0xD800 >> 10) return void(at_.high_surrogate = code);
        if (code >> 10 == 0xDC00 >> 10) code = 0x10000 + ((at_.high_surrogate & 0x3FF) << 10 | (code & 0x3FF));
        unsigned trailing = (code > 0x7F) + (code > 0x7FF) + (code > 0xFFFF);
        constexpr uint32_t LEADS[] = {0, 0xC0, 0xE0, 0xF0};
        at_.string = go_on(at_.string, LEADS[trailing] | code >> 6 * trailing);
        while (trailing--) at_.string = go_on(at_.string, 0x80 | (code >> 6 * trailing & 0x3F));
    }

    // Numbers are equal if they are as floats, except for whole ones that no float holds, such as 64-bit ids.
    Id number() {
        std::string_view text = std::string_view(numerals_).substr(at_.number);
        size_t end = std::min(text.find_first_of("eE"), text.size()), point = std::min(text.find('.'), end);
        long exponent = end < text.size() ? std::clamp(std::strtol(&text[end] + 1, nullptr, 10), -99999L, 99999L) : 0;
        std::string digits;
        for (size_t index = 0; index < end; ++index) {
            if (text[index] < '0' || text[index] > '9') continue;
            if (text[index] != '0' || !digits.empty()) digits += text[index];
            exponent -= index > point;
        }
        for (; digits.ends_with('0'); digits.pop_back()) ++exponent;
        bool negative = text[0] == '-' && !digits.empty();
        // Without a point, so that the locale has no say.
        std::string plain = (negative ? "-0" : "0") + digits + "e" + std::to_string(exponent);
        double value = std::strtod(plain.c_str(), nullptr) + 0.0;
        if (digits.size() > 15 && exponent >= 0) {
            std::array<char, 320> whole;
            std::snprintf(whole.data(), whole.size(), "%.0f", std::fabs(value));
            if (whole.data() != digits + std::string(size_t(exponent), '0')) {
                Id node = go_on(entry_path(), INTEGER);
                for (char character : plain) node = go_on(node, Byte(character));
                return node;
            }
        }
        auto [low, high] = std::bit_cast<std::array<uint32_t, 2>>(value);
        return go_on(go_on(go_on(entry_path(), FLOAT), low), high);
    }
};

}  // namespace structgen
