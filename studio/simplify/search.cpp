// A set's time is predicted as the product of its moves' own, and its error as a norm of theirs. Moves do interact, so
// later predictions start from sets that have been measured, and change one move.
#include "studio/simplify/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace studio::simplify {
namespace {

constexpr size_t kTrialsAtOnce = 16;
constexpr double kErrorNorm = 1.5;
constexpr double kLeastGain = 0.99;  // of a time, that is not taken for noise

// The most promising of each means in turn, and more of those that usually pay.
std::vector<int> order_of_trying(std::span<const Move> moves) {
  constexpr std::array<double, kMeansNames.size()> kShares{4, 2, 1, 0.5, 1, 2.5};
  std::vector<int> order(moves.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int move) { return moves[move].promise; });
  std::array<double, kMeansNames.size()> counts{};
  std::vector<double> turns(moves.size());
  for (const int move : order) {
    const auto means = static_cast<size_t>(moves[move].means);
    turns[move] = counts[means]++ / kShares[means];
  }
  std::ranges::stable_sort(order, {}, [&](int move) { return turns[move]; });
  return order;
}

class Search {
 public:
  Search(std::span<const Move> moves, size_t budget, double most_flip, const Measure& measure)
      : moves_(moves), budget_(budget), most_flip_(most_flip), measure_(measure) {}

  std::vector<Trial> run() && {
    try_singles((budget_ * 11 + 19) / 20);
    try_all(best_at_each_price());
    while (left() > 0 && try_all(neighbours_of_front())) {
    }
    try_singles(budget_);
    return std::move(trials_);
  }

 private:
  size_t left() const { return budget_ + 1 - trials_.size(); }

  // False if none is new.
  bool try_all(std::vector<Trial> batch) {
    std::erase_if(batch, [&](const Trial& trial) { return !tried_.insert(trial.moves).second; });
    batch.resize(std::min(batch.size(), left()));
    for (size_t first = 0; first < batch.size(); first += kTrialsAtOnce) {
      measure_(std::span(batch).subspan(first, std::min(kTrialsAtOnce, batch.size() - first)));
    }
    for (const Trial& trial : batch) {
      if (trial.moves.size() == 1 && !trial.failed && trial.flip <= most_flip_) {
        tolerable_.insert(trial.moves[0]);
        if (trial.time < kLeastGain) useful_[trial.moves[0]] = trial;
      }
      trials_.push_back(trial);
    }
    return !batch.empty();
  }

  // The next rung of a ladder waits until the one before has been found to be within the error.
  bool is_ready(int move) const {
    for (int milder = move - 1; milder >= 0; --milder) {
      if (moves_[milder].site == moves_[move].site && moves_[milder].ladder == moves_[move].ladder)
        return tolerable_.contains(milder);
    }
    return true;
  }

  // Until there have been that many trials.
  void try_singles(size_t count) {
    for (bool more = true; more && trials_.size() <= count;) {
      std::vector<Trial> batch;
      for (const int move : order_) {
        const bool has_room = batch.size() < std::min(kTrialsAtOnce, count + 1 - trials_.size());
        if (has_room && !tried_.contains({move}) && is_ready(move)) batch.push_back({{move}});
      }
      more = try_all(std::move(batch));
    }
  }

  // With the move taken out if it is there, and else put in, in place of any at its site.
  Trial toggled(Trial trial, int move) const {
    double error = std::pow(trial.flip, kErrorNorm);
    const auto count = [&](int each, double sign) {
      trial.time *= std::pow(useful_.at(each).time, sign);
      error += sign * std::pow(useful_.at(each).flip, kErrorNorm);
    };
    const auto rival = std::ranges::find(trial.moves, moves_[move].site, [&](int each) { return moves_[each].site; });
    const bool was_there = rival != trial.moves.end() && *rival == move;
    if (rival != trial.moves.end()) {
      count(*rival, -1);
      trial.moves.erase(rival);
    }
    if (!was_there) {
      count(move, 1);
      trial.moves.insert(std::ranges::upper_bound(trial.moves, move), move);
    }
    double worst = 0;
    for (const int each : trial.moves) worst = std::max(worst, useful_.at(each).flip);
    trial.flip = std::max(std::pow(std::max(error, 0.0), 1 / kErrorNorm), worst);
    return trial;
  }

  // For each price of error in time, every move that pays it.
  std::vector<Trial> best_at_each_price() const {
    std::vector<Trial> batch;
    for (size_t step = 0; step < std::min(kTrialsAtOnce, left() / 3); ++step) {
      const double price = std::pow(1.7, static_cast<double>(step)) / std::pow(most_flip_, kErrorNorm);
      const auto loss = [&](const Trial& trial) {
        return std::log(trial.time) + price * std::pow(trial.flip, kErrorNorm);
      };
      Trial best;
      for (const auto& entry : useful_) best = std::ranges::min(best, toggled(best, entry.first), {}, loss);
      if (best.flip <= most_flip_) batch.push_back(best);
    }
    return batch;
  }

  // For each of several limits on the error, the fastest set within it that is one move from a good one.
  std::vector<Trial> neighbours_of_front() {
    constexpr double kNearFront = 1.15, kOctavesOfError = 3.5, kGoldenShare = 0.618034;
    std::vector<Trial> options;
    for (const Trial& base : trials_) {
      const auto beats = [&](const Trial& other) {
        return !other.failed && other.flip <= base.flip && other.time * kNearFront < base.time;
      };
      const auto is_useful = [&](int move) { return useful_.contains(move); };
      if (base.failed || std::ranges::any_of(trials_, beats) || !std::ranges::all_of(base.moves, is_useful)) continue;
      for (const auto& entry : useful_) options.push_back(toggled(base, entry.first));
    }
    std::ranges::stable_sort(options, {}, &Trial::time);
    std::vector<Trial> batch;
    for (size_t pick = 0; pick < std::clamp<size_t>(budget_ / 16, 2, kTrialsAtOnce); ++pick) {
      phase_ = std::fmod(phase_ + kGoldenShare, 1);
      const auto is_new = [&](const Trial& option) {
        return !tried_.contains(option.moves) && std::ranges::count(batch, option.moves, &Trial::moves) == 0;
      };
      for (const double limit : {most_flip_ * std::exp2(-kOctavesOfError * phase_), most_flip_}) {
        const auto found =
            std::ranges::find_if(options, [&](const Trial& option) { return option.flip <= limit && is_new(option); });
        if (found == options.end()) continue;
        batch.push_back(*found);
        break;
      }
    }
    return batch;
  }

  std::span<const Move> moves_;
  std::vector<int> order_ = order_of_trying(moves_);
  size_t budget_;
  double most_flip_;
  const Measure& measure_;
  std::vector<Trial> trials_{Trial()};
  std::set<std::vector<int>> tried_{std::vector<int>()};
  std::set<int> tolerable_;      // moves that are within the error by themselves
  std::map<int, Trial> useful_;  // those of them that also save time
  double phase_ = 0;
};

}  // namespace

std::vector<Trial> search(std::span<const Move> moves, size_t budget, double most_flip, const Measure& measure) {
  return Search(moves, budget, most_flip, measure).run();
}

std::vector<size_t> pareto_front(std::span<const Trial> trials, double most_flip, size_t count) {
  constexpr double kWorthListing = 0.98;
  std::vector<size_t> order(trials.size() - 1), front{0};
  std::iota(order.begin(), order.end(), 1);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return std::pair(trials[i].flip, trials[i].time); });
  for (const size_t i : order) {
    const Trial& trial = trials[i];
    if (!trial.failed && trial.flip <= most_flip && trial.time < kWorthListing * trials[front.back()].time)
      front.push_back(i);
  }
  // The one to go is the one that takes the least area from under the front.
  const auto area = [&](size_t at) {
    const double next_flip = at + 1 < front.size() ? trials[front[at + 1]].flip : most_flip;
    return (std::sqrt(next_flip) - std::sqrt(trials[front[at]].flip)) *
           std::log(trials[front[at - 1]].time / trials[front[at]].time);
  };
  while (front.size() > count) {
    front.erase(front.begin() +
                static_cast<ptrdiff_t>(std::ranges::min(std::views::iota(size_t{1}, front.size()), {}, area)));
  }
  return front;
}

}  // namespace studio::simplify
