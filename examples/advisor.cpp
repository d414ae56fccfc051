// Asks libfabricprobe which hosts a job should take.
#include <fabricprobe/advisor.hpp>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() != 3) {
    std::cerr << "Usage: example-advisor TOPOLOGY NODES\n";
    return 2;
  }
  try {
    const fabricprobe::Advisor advisor({.topology = arguments[1]});
    for (const char* order : {"shuffled", "best"}) {
      const auto hosts = advisor.choose(advisor.hosts(), std::stoi(arguments[2]), {}, order);
      std::cout << order << ": " << advisor.predict(hosts).predicted_gbs << " GB/s per node on";
      for (const std::string& host : hosts) std::cout << ' ' << host;
      std::cout << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
