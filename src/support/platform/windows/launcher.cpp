#include "support/platform/launcher.h"

#include <io.h>

#include <array>

#include "support/platform/paths.h"
#include "support/platform/windows/programs.h"
#include "support/platform/windows/win32.h"

namespace opfit {
namespace {

constexpr UINT kKilled = 137;  // as a shell reports SIGKILL

HANDLE as_handle(intptr_t value) { return reinterpret_cast<HANDLE>(value); }

// A copy that the child can inherit. Without a console, this process may have no stream to pass on.
win32::Handle stream_for_child(int descriptor, DWORD standard) {
  const win32::Handle nothing = win32::open(L"NUL", GENERIC_READ | GENERIC_WRITE);
  const HANDLE wanted = descriptor == Process::kInherit   ? GetStdHandle(standard)
                        : descriptor == Process::kNoInput ? nothing.get()
                                                          : win32::handle_of(descriptor);
  for (const HANDLE source : {wanted, nothing.get()}) {
    HANDLE copy = nullptr;
    if (source != INVALID_HANDLE_VALUE &&
        DuplicateHandle(GetCurrentProcess(), source, GetCurrentProcess(), &copy, 0, TRUE, DUPLICATE_SAME_ACCESS)) {
      return win32::Handle(copy);
    }
  }
  win32::throw_last_error();
}

// Its processes end with it, even if this process is killed. Every program gets one, since python.exe of a virtual
// environment, py.exe and batch files only start the real program.
win32::Handle make_job() {
  win32::Handle job(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
  if (!job || !SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof limits))
    win32::throw_last_error();
  return job;
}

// The program inherits its three streams and no other handle, and does not run yet.
PROCESS_INFORMATION start_suspended(const std::vector<std::string>& words, const Process::Setup& setup) {
  win32::Launch launch = win32::launch_of(words);
  const win32::Handle input = stream_for_child(setup.input, STD_INPUT_HANDLE);
  const win32::Handle output = stream_for_child(setup.output, STD_OUTPUT_HANDLE);
  const win32::Handle error = stream_for_child(setup.error, STD_ERROR_HANDLE);
  std::array<HANDLE, 3> inherited{input.get(), output.get(), error.get()};

  SIZE_T size = 0;
  InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
  std::vector<std::byte> storage(size);
  const STARTUPINFOEXW startup{.StartupInfo = {.cb = sizeof(STARTUPINFOEXW),
                                               .dwFlags = STARTF_USESTDHANDLES,
                                               .hStdInput = input.get(),
                                               .hStdOutput = output.get(),
                                               .hStdError = error.get()},
                               .lpAttributeList = reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(storage.data())};
  InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &size);
  UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, inherited.data(),
                            sizeof inherited, nullptr, nullptr);

  const DWORD flags =
      CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT | (setup.has_own_group ? CREATE_NEW_PROCESS_GROUP : 0);
  const Path folder = setup.folder.empty() ? Path() : absolute_path(setup.folder);
  PROCESS_INFORMATION started{};
  const bool has_started = CreateProcessW(launch.program.c_str(), launch.command_line.data(), nullptr, nullptr, TRUE,
                                          flags, nullptr, folder.empty() ? nullptr : folder.c_str(),
                                          const_cast<STARTUPINFOW*>(&startup.StartupInfo), &started);
  const std::error_code failure = win32::last_error();
  DeleteProcThreadAttributeList(startup.lpAttributeList);
  if (!has_started) throw std::system_error(failure);
  return started;
}

// Until they have ended, they keep their files from being removed.
void wait_for_all_in(HANDLE job) {
  constexpr int kMostMilliseconds = 2000;
  JOBOBJECT_BASIC_ACCOUNTING_INFORMATION state{};
  for (int waited = 0; waited < kMostMilliseconds; waited += 10, Sleep(10)) {
    QueryInformationJobObject(job, JobObjectBasicAccountingInformation, &state, sizeof state, nullptr);
    if (state.ActiveProcesses == 0) return;
  }
}

std::string crash_of(DWORD code) {
  switch (code) {
    case STATUS_ACCESS_VIOLATION:
      return "access violation";
    case STATUS_STACK_OVERFLOW:
      return "stack overflow";
    case STATUS_ILLEGAL_INSTRUCTION:
      return "illegal instruction";
    case STATUS_STACK_BUFFER_OVERRUN:
      return "aborted";
    case STATUS_DLL_NOT_FOUND:
      return "a DLL is missing";
    default:
      return code >> 28 == 0xC ? fmt::format("exception {:#X}", code) : "";
  }
}

}  // namespace

Process::Process(const std::vector<std::string>& words, double seconds, const Setup& setup) {
  win32::Handle job = make_job();
  const PROCESS_INFORMATION started = start_suspended(words, setup);
  const win32::Handle thread(started.hThread);
  AssignProcessToJobObject(job.get(), started.hProcess);
  ResumeThread(thread.get());
  id_ = reinterpret_cast<intptr_t>(started.hProcess);
  group_ = reinterpret_cast<intptr_t>(job.release());
  set_time_limit(seconds);
}

bool Process::has_exited() const { return status_ || WaitForSingleObject(as_handle(id_), 0) != WAIT_TIMEOUT; }

ExitStatus Process::end() {
  if (status_) return *status_;
  const win32::Handle process(as_handle(id_));
  const win32::Handle job(as_handle(group_));
  TerminateJobObject(job.get(), kKilled);
  if (!has_exited()) TerminateProcess(process.get(), kKilled);  // in case it could not join the job
  WaitForSingleObject(process.get(), INFINITE);
  wait_for_all_in(job.get());
  DWORD code = 0;
  GetExitCodeProcess(process.get(), &code);
  return status_.emplace(ExitStatus{static_cast<int>(code), crash_of(code)});
}

// tmpfile() may want to write into the root of the drive.
OutputLog::OutputLog() : file_(nullptr, std::fclose) {
  const Path path = std::filesystem::temp_directory_path() / ("opfit-log-" + win32::random_letters(12));
  win32::Handle file = win32::open(path, GENERIC_READ | GENERIC_WRITE, win32::kShareAll, CREATE_NEW,
                                   FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
  if (file) file_.reset(_fdopen(win32::to_descriptor(std::move(file)), "rb"));
  if (!file_) win32::throw_last_error();
}

int OutputLog::descriptor() const { return _fileno(file_.get()); }

// Windows cannot replace a process, so this one waits, and leaves Ctrl-C to the other.
void replace_process(const std::vector<std::string>& words) {
  SetConsoleCtrlHandler([](DWORD) -> BOOL { return TRUE; }, TRUE);
  Process process(words, std::numeric_limits<double>::infinity(), {});
  process.wait([] { Sleep(50); });
  std::exit(process.end().code);
}

}  // namespace opfit
