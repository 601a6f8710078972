#include "report/redact.hpp"

#include "support.hpp"

namespace opcheck::test {

TEST_CASE("names go where they stand alone, and ordinary words stay") {
  const Redactor redactor({"/data/al"}, {"al", "root"}, {"node7.lab.example", "node7"});
  CHECK(redactor.apply("/data/al/env and /data/alice, by al on NODE7.lab.example") ==
        "~/env and /data/alice, by <user> on <host>");
  CHECK(redactor.apply("alignment at the root of node70") == "alignment at the root of node70");
  CHECK(redactor.apply("/home/someone/lib.so") == "/home/<user>/lib.so");
  CHECK(redactor.apply("GPU-0123456789abcdef, Serial Number: 1650") == "GPU-<uuid>, Serial Number: <serial>");
}

TEST_CASE("names go from odd paths and from URLs, and stay in operators") {
  const Redactor redactor({}, {"jsmith", "max"}, {});
  CHECK(redactor.apply("/mnt/c/Users/John Smith/lib") == "/mnt/c/Users/<user>/lib");
  CHECK_FALSE(contains(redactor.apply("/scratch/lab_jsmith2/env"), "jsmith"));
  CHECK_FALSE(contains(redactor.apply("https://name:password@host/simple"), "password"));
  CHECK(redactor.apply("bob:p@ss@cache.lab:6379/0,a:b@c") == "<login>@<host>/0,<login>@<host>");
  CHECK(redactor.apply("aten::mm@rocBLAS 7 and a@b") == "aten::mm@rocBLAS 7 and a@b");
  CHECK(redactor.apply("max_pool2d is wrong") == "max_pool2d is wrong");
}

}  // namespace opcheck::test
