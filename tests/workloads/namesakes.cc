// Overloads, instances, lambdas, destructors and thunks, whose names differ only in their details.
#include <functional>
#include <iostream>
#include <map>
#include <string>

struct Left {
    virtual ~Left()
    {
    }
};
struct Right {
    virtual int draw(int) = 0;
};
struct Both : Left, Right {
    int draw(int n) override
    {
        return n;
    }
};

int twice(int n)
{
    return 2 * n;
}
long twice(long n)
{
    return 2 * n;
}

int main(int count, char **words)
{
    std::map<std::string, int> by_name;
    std::map<long, int> by_number;
    std::function<int(int)> first = [](int n) { return n + 1; },
                            second = [](int n) { return n + 2; };
    Both both;
    by_name[words[0]] = by_number[count] = both.draw(first(second(count)));
    std::cout << twice(count) << twice(1L);
}
