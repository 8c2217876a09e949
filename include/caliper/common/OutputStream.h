/* Where results are to go. Copies share one stream, and a file is made when first written to. */
#ifndef CALI_OUTPUTSTREAM_H
#define CALI_OUTPUTSTREAM_H

#include "Entry.h"

extern "C++" {

#include <fstream>
#include <memory>
#include <sys/stat.h>
#include <vector>

namespace cali
{

class OutputStream
{
  public:
    enum StreamType {
        None,
        StdOut,
        StdErr,
        File,
        User
    };
    enum Mode {
        Truncate,
        Append
    };

    operator bool() const
    {
        return type() != None;
    }
    StreamType type() const
    {
        return state_->type;
    }

    void set_stream(StreamType standard)
    {
        choose(standard, standard == StdOut   ? &std::cout
                         : standard == StdErr ? &std::cerr
                                              : nullptr);
    }
    void set_stream(std::ostream *out)
    {
        choose(User, out);
    }
    /* "stdout" and "stderr" are those streams. */
    void set_filename(const char *name)
    {
        state_->name = name;
        set_stream(state_->name == "stdout" ? StdOut : state_->name == "stderr" ? StdErr : File);
    }
    void set_mode(Mode mode)
    {
        state_->mode = mode;
    }

    /* Never NULL; it has failed if there is none. */
    std::ostream *stream()
    {
        State &state = *state_;
        if (state.type == File && !state.file.is_open()) {
            for (size_t at = 0; (at = state.name.find('/', at + 1)) != std::string::npos;)
                mkdir(state.name.substr(0, at).c_str(), 0777);
            state.file.open(state.name, state.mode == Append ? std::ios::app : std::ios::trunc);
            if (!state.file.is_open())
                std::cerr << "cali-bpf: cannot write " << state.name << '\n';
        }
        return state.out ? state.out : &state.file;
    }

  private:
    struct State {
        StreamType type = None;
        Mode mode = Truncate;
        std::string name;
        std::ofstream file;
        std::ostream *out = nullptr;
    };

    void choose(StreamType chosen, std::ostream *out)
    {
        state_->file.close();
        state_->type = chosen;
        state_->out = out;
    }

    std::shared_ptr<State> state_ = std::make_shared<State>();
};

} // namespace cali
} /* extern "C++" */

#endif
