// Notes which marked places of a port were compiled, and which have run.
#pragma once

namespace porter_watch {

struct Site;
extern "C" {
inline Site* porter_sites __attribute__((used, visibility("default")));
}

// verify/workers/watching.py reads this list.
struct Site {
  int number, line, ran;
  Site* next;

  Site(int number, int line) : number(number), line(line), ran(0), next(porter_sites) {
    porter_sites = this;
  }
};

// In a macro, each line that expands it has a site of its own.
template <int number, int line>
struct Place {
  static Site site;
};
template <int number, int line>
Site Place<number, line>::site(number, line);

}  // namespace porter_watch

#define PORTER_SITE(number, line) (::porter_watch::Place<number, line>::site.ran = 1)

#ifdef PORTER_LINE_COUNTS
extern "C" void __gcov_dump(), __gcov_reset();
extern "C" inline __attribute__((used, visibility("default"))) void porter_save_line_counts() {
  __gcov_dump();
  __gcov_reset();
}
#endif
